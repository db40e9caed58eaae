package config

import (
	"iter"
	"reflect"
)

// Fields yields the settings of a struct, each with its key and then its synonyms.
func Fields(t reflect.Type) iter.Seq2[[]string, reflect.StructField] {
	return func(yield func([]string, reflect.StructField) bool) {
		for _, f := range fieldsOf(t) {
			if !yield(f.keys, f.StructField) {
				return
			}
		}
	}
}
