package codepage

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/talaria/talaria/internal/testkit"
)

// D22
func TestEachLineIsUTF8OrTheSystemsCodePageWhereverAReadEnds(t *testing.T) {
	const modern = "naïve 日本語 🙂\n"
	for legacy, system := range map[string]encoding.Encoding{
		"找不到文件 a.txt 一丂": simplifiedchinese.GBK, "ファイルを表示 ｱ": japanese.ShiftJIS, "Файл не найден": charmap.CodePage866, "déjà un café": charmap.Windows1252,
	} {
		encoded, err := system.NewEncoder().String(legacy)
		testkit.OK(t, err)
		printed := modern + encoded + "\r\n" + modern + encoded
		for size := 1; size <= len(printed); size++ {
			var got strings.Builder
			w := &Writer{to: &got, page: func(data []byte) (string, bool) {
				text, _ := system.NewDecoder().Bytes(data)
				return string(text), !strings.ContainsRune(string(text), utf8.RuneError)
			}}
			for piece := range slices.Chunk([]byte(printed), size) {
				_, err := w.Write(piece)
				testkit.OK(t, err)
			}
			testkit.Contains(t, got.String(), modern+legacy+"\r\n"+modern+string([]rune(legacy)[:5]))
			w.Flush()
			testkit.Equal(t, got.String(), modern+legacy+"\r\n"+modern+legacy)
		}
	}
}
