package llm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Body is a request's top-level fields.
type Body map[string]any

// growing are the fields that change within a session, in the order of sending.
var growing = []string{"messages", "input", "tool_choice"}

// JSON encodes the body for an endpoint. All that is fixed comes before the
// history, so that each request begins like the one before.
func (b Body) JSON(ep Endpoint) ([]byte, error) {
	fields := maps.Clone(b)
	maps.Copy(fields, ep.Extra)
	if ep.Temperature != nil {
		fields["temperature"] = *ep.Temperature
	}
	names := slices.Sorted(maps.Keys(fields))
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(growing, a) - slices.Index(growing, b) })

	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	separator := byte('{')
	for _, name := range names {
		if ep.Omits(name) {
			continue
		}
		for _, v := range []any{name, fields[name]} {
			out.WriteByte(separator)
			if err := enc.Encode(v); err != nil {
				return nil, err
			}
			out.Truncate(out.Len() - 1) // the encoder's newline
			separator = ':'
		}
		separator = ','
	}
	return append(out.Bytes(), '}'), nil
}
