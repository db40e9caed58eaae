package prompt

import "strings"

// Personality is a manner that is laid over the identity.
type Personality struct {
	Text  string `yaml:"system_prompt" scalar:"true"`
	Tone  string `yaml:"tone"`
	Style string `yaml:"style"`
}

// Manners returns the built-in personalities and then the user's, by name.
func Manners(defined ...map[string]Personality) map[string]string {
	all := map[string]string{
		"concise":   "Answer in as few words as will do. No preamble, and no recap.",
		"creative":  "Offer several distinct ideas, unexpected ones too, before you settle on one.",
		"helpful":   "Be warm and patient, and offer the next useful step.",
		"teacher":   "Explain why as well as how, a step at a time, with one small example.",
		"technical": "Be exact. Give mechanisms, figures and trade-offs, and assume an expert reader.",
	}
	for _, some := range defined {
		for name, p := range some {
			all[strings.ToLower(name)] = strings.TrimSpace(p.Text + " " + p.Tone + " " + p.Style)
		}
	}
	return all
}
