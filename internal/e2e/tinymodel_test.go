//go:build unix

package e2e

import (
	enc "encoding/binary"
	"math"
	"slices"
)

// A GGUF model whose weights are set, not trained, so that a real llama-server
// gives the same replies every time. It says "Hello from the tiny model.", but
// first makes one tool call for each USE_TOOL in the conversation. The server's
// grammar fills in the alphabetically first tool, with "ok" for its strings. One
// byte of prompt is one token.

const tinyTemplate = `{%- if tools %}{{ '<|im_start|>system\nTools:' }}
  {%- for t in tools %}{{ '\n' + (t | tojson) }}{% endfor %}{{ '<|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}
  {%- if m.role == 'tool' %}
    {{- '<|im_start|>user\n<tool_response>\n' + m.content + '\n</tool_response>' }}
  {%- else %}
    {{- '<|im_start|>' + m.role + '\n' + (m.content or '') }}
    {%- for c in m.tool_calls or [] %}
      {%- if m.content or not loop.first %}{{ '\n' }}{% endif %}
      {{- '<tool_call>\n{"name": "' + c.function.name + '", "arguments": ' }}
      {{- c.function.arguments if c.function.arguments is string else (c.function.arguments | tojson) }}
      {{- '}\n</tool_call>' }}
    {%- endfor %}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}`

const (
	tinyDim, tinyHead = 288, 32 // one slot for each token, and the last for "a call is due"
	endOfTurn         = "<|im_end|>"
	openCall          = "<tool_call>"
	closeCall         = "</tool_call>"
)

var tinyReply = []string{"Hello", " from", " the", " tiny", " model", ".", endOfTurn}

func tinyTokens() (tokens []string, kinds []int32) {
	for b := range 256 {
		tokens = append(tokens, string([]byte{byte(b)}))
	}
	tokens = append(append(tokens, tinyReply[:5]...), "ok", "\x00\x00") // BPE needs one merge
	kinds = append(slices.Repeat([]int32{1}, len(tokens)), 3, 3, 3, 4, 4, 4)
	return append(tokens, "<|endoftext|>", "<|im_start|>", endOfTurn, openCall, closeCall, "USE_TOOL"), kinds
}

type tensor struct {
	name   string
	shape  []uint64
	values []float32
}

func tinyTensors(tokens []string) (all []tensor) {
	add := func(name string, fill float32, shape ...uint64) []float32 {
		size := uint64(1)
		for _, n := range shape {
			size *= n
		}
		all = append(all, tensor{name + ".weight", shape, slices.Repeat([]float32{fill}, int(size))})
		return all[len(all)-1].values
	}
	id := func(token string) int { return slices.Index(tokens, token) }
	n, unit := uint64(len(tokens)), float32(1/math.Sqrt(tinyDim)) // unit undoes the norm of a one-hot vector
	embed := add("token_embd", 0, tinyDim, n)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		add(name, 1, tinyDim)
	}
	add("blk.0.ffn_gate", 0, tinyDim, tinyHead)
	add("blk.0.ffn_up", 0, tinyDim, tinyHead)
	add("blk.0.ffn_down", 0, tinyHead, tinyDim)

	// The one attention head averages +1 for each marker and -1 for each call.
	q, k, v := add("blk.0.attn_q", 0, tinyDim, tinyHead), add("blk.0.attn_k", 0, tinyDim, tinyHead), add("blk.0.attn_v", 0, tinyDim, tinyHead)
	const last = (tinyHead - 1) * tinyDim // the slot that position barely rotates
	for i := range tokens {
		embed[i*tinyDim+i], q[last+i] = 1, unit
	}
	for token, value := range map[string]float32{"USE_TOOL": 1, openCall: -1} {
		k[last+id(token)], v[id(token)] = 30*float32(math.Sqrt(tinyHead))*unit, value*unit
	}
	add("blk.0.attn_output", 0, tinyHead, tinyDim)[(tinyDim-1)*tinyHead] = 0.01

	// The rest is a table of logits by previous and next token. Where a grammar
	// forbids the first choice, it closes what is open as soon as it can.
	head := add("output", 0, tinyDim, n)
	closers := []string{endOfTurn, closeCall, "}", "]", `"`, ",", ":", "1", "{", "[", "\n", " "}
	for next, token := range tokens {
		logit := -5000
		if rank := slices.Index(closers, token); rank >= 0 {
			logit = -20 * rank
		} else if next >= 33 && next < 127 {
			logit = -20 * next
		}
		for previous := range tokens {
			head[next*tinyDim+previous] = float32(logit) * unit
		}
	}
	prefer := func(previous, next string, logit float32) { head[id(next)*tinyDim+id(previous)] = logit * unit }
	prefer("\n", tinyReply[0], 100)
	prefer("\n", openCall, 80)
	for i := range len(tinyReply) - 1 {
		prefer(tinyReply[i], tinyReply[i+1], 5000)
	}
	prefer(openCall, "\n", 5000)
	prefer(`"`, "ok", 5000)
	prefer("ok", `"`, 5000)
	head[id(openCall)*tinyDim+tinyDim-1] = 2000 * unit / 0.01
	return all
}

// gpt2Spelling maps each byte to the printable character that BPE uses for it.
func gpt2Spelling(token string) (spelled string) {
	printable := func(b int) bool { return b >= 33 && b <= 126 || b >= 161 && b != 173 }
	for _, b := range []byte(token) {
		r := rune(b)
		if !printable(int(b)) {
			r = 256
			for lower := range int(b) {
				if !printable(lower) {
					r++
				}
			}
		}
		spelled += string(r)
	}
	return spelled
}

func pack(out []byte, values ...any) []byte {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			out = append(pack(out, uint64(len(v))), v...)
		case []string:
			for _, s := range v {
				out = pack(out, s)
			}
		default:
			out, _ = enc.Append(out, enc.LittleEndian, v)
		}
	}
	return out
}

func tinyModel() []byte {
	const u32, i32, f32, boolean, str, array = uint32(4), uint32(5), uint32(6), uint32(7), uint32(8), uint32(9)
	tokens, kinds := tinyTokens()
	var spelled []string
	for _, token := range tokens {
		spelled = append(spelled, gpt2Spelling(token))
	}
	meta := [][]any{
		{"general.architecture", str, "llama"},
		{"llama.context_length", u32, uint32(131072)},
		{"llama.embedding_length", u32, uint32(tinyDim)},
		{"llama.block_count", u32, uint32(1)},
		{"llama.feed_forward_length", u32, uint32(tinyHead)},
		{"llama.attention.head_count", u32, uint32(1)},
		{"llama.attention.head_count_kv", u32, uint32(1)},
		{"llama.attention.key_length", u32, uint32(tinyHead)},
		{"llama.attention.value_length", u32, uint32(tinyHead)},
		{"llama.attention.layer_norm_rms_epsilon", f32, float32(1e-9)},
		{"llama.rope.dimension_count", u32, uint32(tinyHead)},
		{"llama.rope.freq_base", f32, float32(1e12)},
		{"tokenizer.ggml.model", str, "gpt2"},
		{"tokenizer.ggml.pre", str, "gpt-2"},
		{"tokenizer.ggml.tokens", array, str, uint64(len(tokens)), spelled},
		{"tokenizer.ggml.token_type", array, i32, uint64(len(tokens)), kinds},
		{"tokenizer.ggml.merges", array, str, uint64(1), spelled[0] + " " + spelled[0]},
		{"tokenizer.ggml.bos_token_id", u32, uint32(slices.Index(tokens, "<|endoftext|>"))},
		{"tokenizer.ggml.eos_token_id", u32, uint32(slices.Index(tokens, endOfTurn))},
		{"tokenizer.ggml.add_bos_token", boolean, false},
		{"tokenizer.chat_template", str, tinyTemplate},
	}
	align := func(b []byte) []byte { return append(b, make([]byte, -len(b)&31)...) }
	tensors := tinyTensors(tokens)
	header := pack([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(meta)))
	header = pack(header, slices.Concat(meta...)...)
	var data []byte
	for _, t := range tensors {
		header = pack(header, t.name, uint32(len(t.shape)), t.shape, uint32(0), uint64(len(data)))
		data = align(pack(data, t.values))
	}
	return append(align(header), data...)
}
