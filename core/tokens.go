package core

// What a picture and a message's framing cost, roughly, with most providers.
const (
	imageTokens   = 1500
	framingTokens = 5
)

// Tokens estimates the request's size for a model. It errs on the high side.
func (r Request) Tokens() int {
	n := textTokens(r.System)
	for _, tool := range r.Tools {
		n += textTokens(tool.Name) + textTokens(tool.Description) + textTokens(string(tool.Schema))
	}
	for _, m := range r.Messages {
		n += m.Tokens()
	}
	return n
}

// Tokens estimates the message's size for a model. It errs on the high side.
func (m Message) Tokens() int {
	n := framingTokens
	for _, p := range m.Parts {
		switch n += textTokens(p.Text); {
		case p.Image != nil:
			n += imageTokens
		case p.Call != nil:
			n += framingTokens + textTokens(p.Call.Name) + textTokens(p.Call.Args)
		}
	}
	for _, r := range m.Results {
		n += framingTokens + textTokens(r.Text) + imageTokens*len(r.Images)
		for _, note := range r.Notes {
			n += framingTokens + textTokens(note)
		}
	}
	return n
}

// Three bytes are one Chinese character, and a little less than a token of code.
func textTokens(text string) int { return (len(text) + 2) / 3 }
