//go:build unix

package e2e

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

const shopToken, shopTokenMask = "shop-secret-123456", "[secret:SHOP_TOKEN]"

func TestSendMasksTextAndRefusesAFileWithASecret(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.ok("config", "set", "SHOP_TOKEN", shopToken)
	testkit.Write(t, w.work, "log.txt", "used "+shopToken, "dump.bin", "\x00"+shopToken)
	to := "telegram:" + w.Direct(1).Chat
	w.ok("send", "--to", to, "-f", "log.txt")
	testkit.Contains(t, w.fails(2, "send", "--to", to, "-f", "dump.bin"), "dump.bin holds a secret")
	testkit.Equal(t, w.texts(w.Direct(1)), []string{"used " + shopTokenMask})
}

func TestTheBoardsAnswersAreMaskedAndAnEditKeepsTheSecret(t *testing.T) {
	s := newServed(t, obliging(), "SHOP_TOKEN="+shopToken)
	task := s.do(201, "POST /api/board/tasks", `{"title": "use `+shopToken+`"}`)
	id := task.at("id")
	testkit.Equal(t, task.at("title"), "use "+shopTokenMask)
	s.do(200, "PATCH /api/board/tasks/"+id, `{"title": "use `+shopTokenMask+`"}`)
	s.do(400, "PATCH /api/board/tasks/"+id, `{"title": "drop `+shopTokenMask+`"}`)
	testkit.Contains(t, s.ok("kanban", "show", id), shopToken)
	testkit.Contains(t, s.ok("-z", "/kanban show "+id), shopTokenMask)
	s.ok("kanban", "comment", id, shopToken+" has expired")
	seen, _ := s.events("GET /api/board/events?after=0", "", "has expired")
	testkit.Lacks(t, seen, shopToken)
}
