package risk

import "strings"

const (
	sqlClients = "psql|pgcli|mysql|mycli|mariadb|sqlite|sqlite3|litecli|duckdb|sqlcmd|sqlplus|clickhouse*|cqlsh|cockroach|snowsql|bq|usql|" +
		"influx|trino|beeline|spark-sql|turso|wrangler|cypher-shell"
	redisClients = "redis-cli|valkey-cli|keydb-cli"
)

// query judges what a database client is given, in its arguments or its input.
func (w *walker) query(name string, args []string, stdin string) {
	switch {
	case like(sqlClients, name):
		o := allOptions(args, "-c|-e|-q|-Q|-f|--command|--execute|--query|--file")
		for _, text := range append(append(o.operands, stdin, w.readAll(o.values("-f|--file"), "")), o.values("-c|-e|-q|-Q|--command|--execute|--query")...) {
			w.sql(text)
		}
	case like("mongo|mongosh", name):
		w.code(strings.Join(append(allOptions(args, "--eval").values("--eval"), stdin), "\n"), dialect{comment: "//"})
	case like(redisClients, name):
		for line := range strings.Lines(strings.Join(args, " ") + "\n" + stdin) {
			words := append([]string{name}, strings.Fields(strings.ToLower(line))...)
			w.spend(stepWork)
			w.apply(func(r *Rule) bool { return matchAny(r.Commands, words) })
		}
	}
}

func (w *walker) sql(text string) {
	if !strings.ContainsAny(text, " \t\n") || !w.spend(5*len(text)) {
		return
	}
	code, _ := dialect{comment: "--"}.strip(text)
	// A condition that is always true is as good as none, and a client's own line is no statement.
	code = w.judge.regexp(`/\*.*?\*/|\bwhere\s+(1\s*=\s*1|true|1)\s*(?:$|(;))|(?m:^\s*[.\\][^\n]*)`).ReplaceAllString(code, " $2")
	for statement := range strings.SplitSeq(code, ";") {
		if w.spend(stepWork) {
			w.applyCode(langSQL, strings.TrimSpace(statement))
		}
	}
}
