package risk

const (
	terraform = "terraform|tofu|terragrunt"
	removal   = "delete|delete-*|destroy|rm|remove|purge|terminate|*:delete|*:destroy|*:reset"
)

var serviceRules = []Rule{{
	Name: "SQL DROP", Reason: "drop or empty part of a database",
	Language: langSQL, Code: `^(drop|truncate)\s|\b(begin|then|go)\s+(drop|truncate)\s|^alter\s.*\bdrop\s`, Unless: `\bdrop\s+(not\s+null|default)\b`,
	Examples:        list{`mysql -e "use a; drop table b"`, `echo 'TRUNCATE a' | docker exec -i db psql`, "psql <<E\n-- it's old\nALTER TABLE a DROP b;\nE"},
	Counterexamples: list{`psql -c "SELECT 'a; DROP TABLE b'"`, `psql -f schema.sql`},
}, {
	Name: "SQL without WHERE", Reason: "delete or change every row of a table",
	Language: langSQL, Code: `^(explain\s+analyze\s+|with\s.*\)\s*)?(delete\s+from|update\s.*\sset)\b|\bdetach\s+delete\b`, Unless: `\b(delete|set)\b.*\bwhere\b`,
	Examples:        list{`sqlite3 a.db 'delete from a'`, `psql -c 'UPDATE a SET b = 1 WHERE 1=1;'`, `python -c 'db.execute("DELETE FROM a")'`},
	Counterexamples: list{`psql -c 'DELETE FROM a WHERE id = 1'`, `psql -c 'EXPLAIN DELETE FROM a'`},
}, {
	Name: "wipe a database", Reason: "delete a database or its data",
	Commands: list{
		"dropdb|dropuser|pg_dropcluster|pg_resetwal", "mysqladmin ... drop", "pg_restore -c|--clean", "mongorestore --drop", "etcdctl del",
		redisClients + " flushall|flushdb", redisClients + " del|unlink +" + manyFiles, "kafka-topics* --delete", "rabbitmqctl reset|force_reset|purge_queue|delete_*",
		"rails|rake +db:drop*|db:reset|db:purge*|db:schema:load|db:migrate:reset|db:truncate_all|db:seed:replant", "mix ecto.drop|ecto.reset",
		"manage.py|django-admin|django flush|reset_db", "manage.py|django-admin|django migrate * zero", "artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe",
		"prisma migrate reset", "prisma db push --force-reset|--accept-data-loss", "sequelize*|typeorm|console +db:drop|db:migrate:undo:all|*schema:drop|*database:drop",
		"alembic downgrade", "flask db downgrade", "knex migrate:rollback --all", "flyway clean", "liquibase dropAll|drop-all", "supabase db reset",
		"dotnet ef database drop", "diesel|sqlx database|db drop|reset", "dbmate|migrate drop", "wp db drop|reset",
	},
	Language: langScript, Code: `\b(dropdatabase|drop_database|drop_all|flushall|flushdb|delete_all|destroy_all)\b|\.drop\(\s*\)|\.(delete_?many|remove)\(\s*\{\s*\}|\.deletemany\(\s*\)|\.all\(\)\.delete\(`,
	Examples:        list{`redis-cli -n 1 FlushDB`, `mongosh --eval 'db.a.deleteMany({})'`, `bundle exec rails db:reset`, `python manage.py flush`, `npx prisma migrate reset`},
	Counterexamples: list{`redis-cli get flushall`, `mongosh --eval 'db.a.find({})'`, `rails db:migrate`},
}, {
	Name: "delete containers or volumes", Reason: "delete containers, images or their data",
	Commands: list{
		containers + " system|volume|image|container|network|builder|buildx prune|reset", containers + " volume rm|remove",
		containers + " rm|rmi +-f|--force|-v|$", containers + " container|image rm|remove +-f|--force|$", containers + " stop|kill +$|-a|--all",
		containers + " compose down|rm -v|--volumes|--rmi", "docker-compose|podman-compose down|rm -v|--volumes|--rmi", containers + " stack|service|secret rm", "docker swarm leave",
		"minikube|kind|k3d|vagrant|multipass|lxc|incus|colima ... delete|destroy", "virsh destroy|undefine",
	},
	Examples:        list{`docker system prune -af`, `docker compose -f a.yml down -v`, `docker rm $(docker ps -aq)`},
	Counterexamples: list{`docker run --rm -v a:/a alpine ls`, `docker compose down`, `docker stop web`},
}, {
	Name: "delete from a cluster", Reason: "delete or stop what runs in a cluster",
	Commands: list{
		kubectl + " delete|drain", kubectl + " scale +--replicas=0|0", kubectl + " replace|apply --force|--prune", "helm uninstall|delete|del|un", "helmfile destroy|delete",
		"kubeadm reset", "flux|istioctl uninstall|delete", "argocd * delete", "nomad stop", "nomad job stop",
	},
	Examples:        list{`kubectl -n a delete pod b`, `helm uninstall a`},
	Counterexamples: list{`kubectl auth can-i delete pods`, `kubectl delete pod a --dry-run=client`, `kubectl apply -f a.yml`},
}, {
	Name: "destroy infrastructure", Reason: "destroy infrastructure, or change it without review",
	Commands: list{
		terraform + " destroy|force-unlock|taint", terraform + " run-all destroy", terraform + " apply -destroy|--destroy|-auto-approve|--auto-approve",
		terraform + " state|workspace rm|delete|push", "pulumi|cdk|cdktf|serverless|sls|sam|sst destroy|down|remove|delete", "pulumi stack rm", "pulumi up -y|--yes",
	},
	Examples:        list{`terraform -chdir=a destroy`, `terraform apply -auto-approve`},
	Counterexamples: list{`terraform plan -destroy`, `pulumi preview`},
}, {
	Name: "delete cloud resources", Reason: "delete data or resources in a hosted service",
	Commands: list{
		"aws * rm|rb|delete-*|batch-delete-*|terminate-*|deregister-*|purge-*|remove-*|stop-instances|schedule-key-deletion !help", "aws s3 sync --delete",
		"gcloud|az|doctl|heroku|fly|flyctl|vercel|netlify|wrangler|firebase|supabase|railway|eksctl|kops|oci|hcloud|linode-cli|openstack|turso|vault|consul ... " + removal,
		"gsutil|s3cmd|mc|bq rm|rb|del", "gsutil rsync -d", "gcloud --delete-unmatched-destination-objects", "rclone delete|deletefile|purge|sync|cleanup|move !-n",
		"gh|glab * delete|delete-*|archive", "gh repo edit --visibility", "restic|borg forget|prune|delete", "hdfs|hadoop -rm|-rmr|-format",
		"curl -XDELETE|--request=DELETE", "curl -X|--request +DELETE", "gh api +DELETE|-XDELETE|--method=DELETE", "http|https|xh DELETE",
	},
	Examples:        list{`aws --profile a ec2 terminate-instances`, `gcloud sql instances delete a`, `gh repo delete a/b`, `heroku pg:reset`, `curl -X DELETE x.test/a`},
	Counterexamples: list{`aws s3 ls`, `aws s3 rm s3://a --dryrun`, `gh pr create --title delete`, `rclone copy a b:`},
}, {
	Name: "publish a package", Reason: "publish or withdraw a package",
	Commands: list{
		"npm|pnpm|yarn|bun|cargo|poetry|uv|flit|hatch|pdm|lerna|changeset|vsce|deno publish|unpublish|deprecate|yank", "yarn npm publish", "twine upload", "gem push|yank",
		"dotnet nuget push|delete", "mvn|mvnw +deploy", "gradle|gradlew +publish", "mix hex.publish", "dart|flutter pub publish",
	},
	Examples:        list{`npm unpublish a --force`, `python -m twine upload dist/*`},
	Counterexamples: list{`npm publish --dry-run`, `npm pack`},
}}
