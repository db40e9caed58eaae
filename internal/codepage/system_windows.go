package codepage

import (
	"unicode/utf16"

	"golang.org/x/sys/windows"
)

const (
	// oem is CP_OEMCP, the code page that a new console has.
	oem = 1
	// strict is MB_ERR_INVALID_CHARS.
	strict = 8
)

func system() page {
	return func(data []byte) (string, bool) {
		if len(data) == 0 {
			return "", true
		}
		units, size := make([]uint16, len(data)), int32(len(data))
		n, err := windows.MultiByteToWideChar(oem, strict, &data[0], size, &units[0], size)
		if err != nil {
			n, _ = windows.MultiByteToWideChar(oem, 0, &data[0], size, &units[0], size) // it now replaces what it refused
		}
		return string(utf16.Decode(units[:n])), err == nil
	}
}
