package checkpoint

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime, unlike the time of modification, is one that no program can set back.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
