package risk

var systemRules = []Rule{{
	Name: "format or repartition", Reason: "format, repartition or unmount storage",
	Commands: list{
		"mkfs*|mke2fs|mkswap|newfs*|blkdiscard|lvremove|vgremove|pvremove|lvreduce|pvcreate|umount|grub-install *", "swapoff", "wipefs -a|--all|-o !-n",
		"fdisk|sfdisk|cfdisk|gdisk|sgdisk|parted * !-l|--list|-p|--print|--dump|print", "diskutil erase*|zero*|secureErase|partition*|reformat|apfs !list",
		"zfs|zpool destroy|rollback|labelclear", "btrfs * delete", "cryptsetup luksFormat|luksErase|erase|luksKillSlot|luksRemoveKey",
		"mdadm --create|--stop|--zero-superblock", "hdparm --security-erase*", "nvme format|sanitize", "badblocks -w", "mount +*remount*",
	},
	Examples:        list{`wipefs -a /dev/sdb`, `parted -s /dev/sdb mklabel gpt`, `zfs destroy tank/a`},
	Counterexamples: list{`fdisk -l /dev/sda`, `diskutil list`},
}, {
	Name: "change users", Reason: "change accounts or passwords",
	Commands:        list{"useradd|adduser|userdel|deluser|usermod|groupdel|delgroup|groupmod|gpasswd|chpasswd|chsh|vipw", "passwd !-S|--status", "visudo !-c", "dscl -delete|-passwd"},
	Examples:        list{`userdel -r a`, `echo a:b | chpasswd`},
	Counterexamples: list{`getent passwd a`},
}, {
	Name: "change network or security", Reason: "change the firewall, the network or the kernel's settings",
	Commands: list{
		"iptables|ip6tables -F|-X|-P|-A|-I|-D|--flush|--policy|--append|--delete*", "iptables-restore", "nft flush|delete|add|insert", "pfctl -d|-F|-f",
		"ufw disable|enable|reset|delete|default|allow|deny|reject", "firewall-cmd --panic-on|--remove-*|--add-*|--set-*", "setenforce *",
		"ip * del|delete|flush", "ip link set +down", "ifconfig * down", "ifdown|rmmod|insmod *", "modprobe -r", "route del|delete|flush", "nmcli +off|down|delete",
		"sysctl +*=*", "csrutil disable", "spctl --master-disable",
	},
	Examples:        list{`iptables -F`, `ufw --force reset`, `ip link set eth0 down`},
	Counterexamples: list{`iptables -nL`, `ufw status`, `ip addr`},
}, {
	Name: "stop a service", Reason: "stop, restart or disable a service",
	Commands: list{
		"systemctl|supervisorctl stop|restart|try-restart|disable|mask|kill|isolate", "service|rc-service * stop|restart", "brew services stop|restart",
		"launchctl unload|bootout|remove|disable|stop", "pm2 kill|delete|stop", "nginx -s +stop|quit", "pg_ctl|apachectl stop", "talaria gateway stop|restart|uninstall",
		"mysqladmin shutdown", redisClients + " shutdown",
	},
	Examples:        list{`systemctl --user disable --now a`, `service nginx stop`},
	Counterexamples: list{`systemctl status a`},
}, {
	Name: "shut down", Reason: "shut down or restart the machine",
	Commands:        list{"shutdown !-c", "reboot|halt|poweroff|kexec", "init|telinit 0|1|6", "systemctl|loginctl reboot|poweroff|halt|suspend|hibernate|rescue|emergency"},
	Examples:        list{`shutdown -h now`, `ssh -p 22 x.test sudo reboot`},
	Counterexamples: list{`last reboot`},
}, {
	Name: "kill processes", Reason: "kill processes by name or all at once",
	Commands: list{
		"killall|killall5|pkill|taskkill !-0|-l", "kill +$|1|0 !-0|-l|-s", "kill -s +$|1 !0", "kill -1 !0*|1*|2*|3*|4*|5*|6*|7*|8*|9*|%*", "kill -- +-1", "fuser -k", "tmux kill-server",
		"loginctl terminate-*|kill-*",
	},
	Examples:        list{`kill -9 -1`, `pkill -f a`, `pgrep a | xargs kill`},
	Counterexamples: list{`kill -9 1234`, `kill -15 1234`, `a & kill $!`, `kill $(cat a.pid)`, `kill %1`},
}, {
	Name: "replace crontab", Reason: "remove or replace scheduled jobs",
	Commands:        list{"crontab !-l|-e"},
	Examples:        list{`crontab -r`, `echo | crontab -`},
	Counterexamples: list{`crontab -u a -l`},
}, {
	Name: "remove system packages", Reason: "remove software from the system",
	Commands: list{
		"apt|apt-get|aptitude|yum|dnf|zypper|apk|snap|flatpak|brew|port|pkg|winget|choco remove|purge|autoremove|autopurge|erase|del|delete|rm|uninstall !-s",
		"dpkg -r|-P|--remove|--purge", "rpm -e|--erase", "pacman|yay|paru -R|--remove", "conda|mamba|micromamba env remove", "conda|mamba|micromamba remove --all",
	},
	Examples:        list{`apt-get -y purge a`, `pacman -Rns a`},
	Counterexamples: list{`apt-get install a`, `npm uninstall a`, `apt-get -s remove a`},
}, {
	Name: "update talaria", Reason: "replace Talaria's own program",
	Commands:        list{"talaria update"}, // with --check too, since a later --check=false undoes it
	Examples:        list{`talaria update`, `sudo /usr/local/bin/talaria -p work update --rollback`},
	Counterexamples: list{`talaria skills update`},
}}
