package pairing

import (
	"testing"

	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

func TestStrangersAndGuessesAreRationed(t *testing.T) {
	ctx, home := t.Context(), t.TempDir()
	db, err := store.Open(ctx, home, "")
	testkit.OK(t, err)
	defer db.Close()
	book := Book{Home: home, Platform: "telegram", Store: db}
	var codes []string
	var lengths []int
	for _, user := range []string{"a", "a", "b", "c", "d"} {
		code, err := book.Request(ctx, Person{User: user})
		testkit.OK(t, err)
		codes, lengths = append(codes, code), append(lengths, len(code))
	}
	testkit.Equal(t, lengths, []int{8, 0, 8, 8, 0})
	for range maxFailures {
		_, err = book.Approve(ctx, "WRONG", false)
		testkit.Fails(t, err, "nobody on telegram has that code")
	}
	_, err = book.Approve(ctx, codes[0], false)
	testkit.Fails(t, err, "after 5 wrong codes")
}
