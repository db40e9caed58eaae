package command

// Where says in a few words where a command is offered, and in a chat to whom.
func (t Traits) Where() string {
	switch {
	case t&inTerminal != 0:
		return "terminal"
	case t&inChat != 0 && t&forAll != 0:
		return "chats, members too"
	case t&inChat != 0:
		return "chats"
	case t&forAll != 0:
		return "anywhere, members too"
	}
	return "anywhere"
}
