package config

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(key|token|secret|password|authorization|cookie|account_json|^database\.url)$`)
})

// IsSecret reports whether a setting's or a variable's name suggests a credential.
func IsSecret(name string) bool { return secretName().MatchString(name) }

// Mask hides a secret, all but the end of a long one.
func Mask(secret string) string {
	if len(secret) < 20 {
		return "****"
	}
	return "****" + secret[len(secret)-4:]
}

// Show lists a settings struct as "dotted.key: value" lines, without empty
// values and with secrets masked.
func Show(settings any) []string { return showing(showScalar).show(reflect.ValueOf(settings), "") }

// Each visits the single values of a settings struct, by their dotted keys.
func Each(settings any, visit func(key, value string)) {
	showing(func(value any, path string) string {
		if text, ok := value.(string); ok {
			visit(path, text)
		}
		return ""
	}).show(reflect.ValueOf(settings), "")
}

// showing is a way to spell one value.
type showing func(value any, path string) string

func (spell showing) show(v reflect.Value, path string) (lines []string) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			lines = spell.show(v.Elem(), path)
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			lines = append(lines, spell.show(v.FieldByIndex(f.Index), join(path, f.keys[0]))...)
		}
	case reflect.Map:
		items := map[string]reflect.Value{}
		for key, value := range v.Seq2() {
			items[key.String()] = value
		}
		for _, key := range slices.Sorted(maps.Keys(items)) {
			lines = append(lines, spell.show(items[key], join(path, key))...)
		}
	case reflect.Slice:
		if words, ok := v.Interface().([]string); ok && words != nil {
			return []string{path + ": [" + strings.Join(words, ", ") + "]"}
		}
		for i := range v.Len() {
			lines = append(lines, spell.show(v.Index(i), join(path, strconv.Itoa(i)))...)
		}
	default:
		if !v.IsZero() || v.Kind() == reflect.Bool {
			lines = []string{path + ": " + spell(v.Interface(), path)}
		}
	}
	return lines
}

func showScalar(value any, path string) string {
	if d, ok := value.(time.Duration); ok {
		return fmt.Sprint(d.Seconds())
	}
	text := fmt.Sprint(value)
	if IsSecret(path) && Unset(text) == "" {
		return Mask(text)
	}
	if u, err := url.Parse(text); err == nil && u.Host != "" && (u.User != nil || u.RawQuery != "") {
		query := u.Query()
		for name := range query {
			if IsSecret(name) || name == "key" {
				query.Set(name, "xxxxx")
			}
		}
		u.RawQuery = query.Encode()
		return u.Redacted()
	}
	return text
}
