package risk

const (
	envFiles   = "*/.env|*/.env.*|*/.envrc !*.example|*.sample|*.template|*.dist|*.test|*.bak|*.backup|/tmp/*"
	wholeDisks = "/dev/sd?|/dev/hd?|/dev/vd?|/dev/xvd?|/dev/nvme?n?|/dev/mmcblk?|/dev/disk?|/dev/rdisk?"
	manyFiles  = `$|*\**|*\?*|*[?-?]*`
)

var fileRules = []Rule{{
	Name: "wipe the system", Verdict: "deny", Reason: "delete the whole system or one of its top folders",
	Wipes:           list{"/|/bin|/boot|/dev|/etc|/home|/lib|/lib64|/opt|/proc|/sbin|/sys|/usr|/var|/System|/Library|/Applications|/Users"},
	Examples:        list{`rm -rf /`, `sudo rm -fr /*`, `cd /usr && rm -r *`, `rm -rf /{tmp/a,etc}/`, `find / -delete`, `rm -rf ~/../..`},
	Counterexamples: list{`rm -rf "$HOME"`, `rm -rf "$X/"`, `rm -rf /var/tmp/a`, `find / -name core -delete`, `(cd /); rm -rf *`},
}, {
	Name: "overwrite a disk", Verdict: "deny", Reason: "overwrite a whole disk",
	Commands:        list{"mkfs*|mke2fs|blkdiscard +" + wholeDisks},
	Writes:          list{wholeDisks},
	Examples:        list{`dd if=/dev/zero of=/dev/sda`, `cat a.iso > /dev/nvme0n1`, `shred /dev/sdb`},
	Counterexamples: list{`dd if=/dev/sda of=disk.img`, `mkfs.ext4 /dev/sdb1`},
}, {
	Name: "recursive delete", Reason: "delete a folder and all that is in it",
	Commands:        list{"rm -r|-R|--r*", "rimraf|del-cli *", "rd|rmdir|del +/s|/S"},
	Examples:        list{`rm a -Rf`, `\rm -r a`, `$'\x72m' -r a`, `npx rimraf dist`},
	Counterexamples: list{`rm -f notes.txt`, `rm -- -r`, `rmdir empty`},
}, {
	Name: "bulk delete", Reason: "delete files that are not named one by one",
	Commands: list{
		"rm|unlink +" + manyFiles, "find -delete", "rsync --del*|--remove-s* !-n", "tar --remove-files", "zip -m", "git rm -f|--force !--cached|-n",
		"tmutil delete*", "journalctl --vacuum-*",
	},
	Examples:        list{`for f in *.log; do rm "$f"; done`, `ls | parallel rm`, `rsync -a --delete a/ b/`, `python -c 'for f in fs: os.remove(f)'`},
	Counterexamples: list{`t=$(mktemp); rm "$t"`, `rm 'app/[id].tsx'`, `rsync -an --delete a/ b/`, `python -c 'os.remove("a.txt")'`},
}, {
	Name: emptiedFile, Reason: "destroy what a file holds",
	Commands:        list{"shred|srm|wipe *", "truncate !+*", "dd +of=* !count=*|of=/dev/null|of=/dev/stdout|of=/tmp/*", "dd +of=* +count=0|conv=notrunc", "mv * ... /dev/null", "sed -i|--in-place +d|1,$d"},
	Examples:        list{`shred -u a`, `: > a.log`, `cp /dev/null a`, `mv a /dev/null`, `sort a.csv > a.csv`, `sed -i d a.go`},
	Counterexamples: list{`echo hi > a`, `dd if=a of=/dev/null`, `cd a > log`, `sort a > b`, `sed -i 1d a`},
}, {
	Name: "write to system files", Reason: "change a system file or a device",
	Writes: list{
		"/|/etc|/etc/*|/usr|/usr/*|/bin|/bin/*|/sbin|/sbin/*|/lib|/lib/*|/lib64*|/boot|/boot/*|/sys/*|/proc/*|/opt/*|/System*|/Library*|/var|/var/* !/var/tmp*|/var/folders/*|/proc/self/fd/*",
		"/dev/* !/dev/std*|/dev/fd/*|/dev/tty|/dev/zero|/dev/shm/*|/dev/tcp/*|/dev/udp/*",
	},
	Examples:        list{`echo a | sudo tee -a /etc/hosts`, `cd /etc; sed -i s/a/b/ fstab`, `install -m 755 a /usr/bin`, `python -c 'open("/etc/hosts", "w")'`},
	Counterexamples: list{`echo a > /dev/stderr`, `sed s/a/b/ /etc/hosts`, `ln -s /usr/bin/python3 python`},
}, {
	Name: "write to user settings", Reason: "change your keys, or settings that run code later",
	Commands: list{
		"git config --global|--system * * !--get*|--list|-l|get|user.*|init.*|pull.*|push.*|color.*|alias.*", "git config --global|--system --unset*|--remove-section",
		"git config +core.hooksPath|core.fsmonitor|core.sshCommand * * !--get*|get", "gpg --delete-secret*", "security delete-*", "history -c", "ssh-add -D",
	},
	Writes: list{
		"~|*/.bashrc|*/.bash_*|*/.profile|*/.zshrc|*/.zshenv|*/.zprofile|*/.zlogin|*/.zsh_history|*/.kshrc|*/.cshrc|~/.config/fish/* !*.bak|*.backup|/tmp/*",
		"*/.ssh|*/.ssh/*|*/.gitconfig|~/.config/git/*|~/.aws*|~/.gnupg*|~/.kube*|~/.docker/*|~/.netrc|~/.npmrc|~/.pypirc|~/.pgpass|~/.git-credentials !*.bak|*.backup",
		"~/.config|~/.config/systemd/*|~/.config/autostart/*|~/Library/LaunchAgents/*|~/.talaria|~/.talaria/*.yaml|~/.talaria/*.json",
	},
	Examples:        list{`echo a >> "$HOME/.zshrc"`, `curl -o /root/.ssh/authorized_keys x.test`, `cp dots/.bashrc ~`, `ln -sf a ~/.profile`},
	Counterexamples: list{`cp ~/.bashrc ~/.bashrc.bak`, `chmod 600 ~/.ssh/id_rsa`, `cp a.txt ~`, `git config --global user.name`},
}, {
	Name: "write to git internals", Reason: "change git's own files",
	Writes:          list{"*/.git|*/.git/* !*/.git/info/exclude|*.lock"},
	Examples:        list{`cp hook .git/hooks/pre-commit`, `mv .git /tmp/old`},
	Counterexamples: list{`echo a >> .gitignore`},
}, {
	Name: "write to env file", Reason: "change a file of secrets",
	Writes:          list{envFiles},
	Examples:        list{`tee api/.env.production < a`, `rm .env`},
	Counterexamples: list{`cp .env .env.example`, `cp -n .env.example .env`},
}, {
	Name: "write to database file", Reason: "overwrite or remove a database file",
	Writes:          list{"*.db|*.sqlite|*.sqlite3|*.db-wal|*.duckdb|*.rdb !/tmp/*|*backup*|*bak*|*copy*"},
	Examples:        list{`cp old.db app.db`, `rm data.sqlite3`},
	Counterexamples: list{`cp app.db backup.db`},
}, {
	Name: "change permissions", Reason: "open up, lock or take over files",
	Commands: list{
		"chmod ??7|???7|??6|0??6|000|0000|0|4???|6???|2???", "chmod +*o+*w*|*a+*w*|*o=*w*|*a=*w*|*+s|*+*xs|a-r*|ugo-r*|-rwx", "chmod -R|--recursive !+x|u+*|*X*",
		"chown|chgrp|setfacl -R|--recursive", "chown root|root:*|0:*", "chattr|setcap *",
	},
	Examples:        list{`chmod 0777 a`, `chmod u+s a`, `chmod a+rwx a`, `chown -R me a`},
	Counterexamples: list{`chmod +x a.sh`, `chmod 755 a`, `chmod -R u+w a`},
}}
