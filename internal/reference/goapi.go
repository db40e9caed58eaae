package reference

import (
	"fmt"
	"go/types"
	"reflect"
	"regexp"
	"strings"
)

// goAPI records what packages export. An alias is recorded by its members, so the type behind it can move.
func (d *description) goAPI(code *source, paths ...string) error {
	first := len(d.facts)
	for _, path := range paths {
		pkg, err := code.Import(path)
		if err != nil {
			return err
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				d.recordObject("go "+pkg.Name()+"."+name, object)
			}
		}
	}
	for _, fact := range d.facts[first:] {
		if strings.Contains(fact, "invalid type") || strings.Contains(fact, "internal/") {
			return fmt.Errorf("the public API may name only its own and the standard library's types: %s", fact)
		}
	}
	return nil
}

func (d *description) recordObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		d.fact("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.fact("%s var %s", name, spell(object.Type()))
	case *types.Func:
		d.fact("%s %s", name, spell(object.Type()))
	case *types.TypeName:
		d.recordType(name, object.Type())
		d.recordMethods(name, object.Type())
		for _, other := range object.Parent().Names() {
			wanted, isType := object.Parent().Lookup(other).(*types.TypeName)
			if isType && wanted != object && wanted.Exported() && types.IsInterface(wanted.Type()) && types.AssignableTo(object.Type(), wanted.Type()) {
				d.fact("%s implements %s", name, other)
			}
		}
	}
}

func (d *description) recordType(name string, t types.Type) {
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		if d.fact("%s struct", name); types.Comparable(t) {
			d.fact("%s comparable", name)
		}
		for i := range shape.NumFields() {
			field := shape.Field(i)
			if !field.Exported() {
				continue
			}
			if d.fact("%s.%s field %s", name, field.Name(), spell(field.Type())); field.Embedded() {
				d.fact("%s.%s embedded", name, field.Name())
			}
			if key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); key != "" {
				d.fact("%s.%s json %s", name, field.Name(), key)
			}
		}
	case *types.Interface:
		d.fact("%s interface", name)
		for method := range shape.Methods() {
			d.fact("%s%s%s", name, requires, method.Name())
		}
	default:
		d.fact("%s type %s", name, spell(shape))
	}
}

// recordMethods records a value's methods twice, so that a pointer's may become a value's and not the reverse.
func (d *description) recordMethods(name string, t types.Type) {
	for receiver, t := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				d.fact("%s.%s %s %s", name, method.Obj().Name(), receiver, spell(method.Type()))
			}
		}
	}
}

// spell writes a type without its parameters' names, which are free to change.
func spell(t types.Type) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		if strings.Contains(pkg.Path(), "/internal/") {
			return strings.TrimPrefix(pkg.Path(), module+"/")
		}
		return pkg.Name()
	})
	return parameterName.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasSuffix(match, "(chan ") || strings.HasSuffix(match, " chan ") || strings.HasSuffix(match, "invalid ") {
			return match
		}
		return parameterName.ReplaceAllString(match, "$1")
	})
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ `)
