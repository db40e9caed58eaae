package reference

import (
	"errors"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
)

const module = "github.com/talaria/talaria"

// source reads declarations without building anything. It follows only our own packages'
// imports, and not into other modules, whose types therefore come out as invalid.
type source struct {
	root     string
	files    *token.FileSet
	packages map[string]*types.Package
	comments map[token.Pos]string // of fields
}

func newSource(root string) *source {
	return &source{root, token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}, map[token.Pos]string{}}
}

// Import implements [types.Importer].
func (s *source) Import(path string) (*types.Package, error) {
	if pkg, known := s.packages[path]; known {
		return pkg, nil
	}
	linux := build.Default
	linux.GOOS, linux.GOARCH, linux.CgoEnabled = "linux", "amd64", false
	check := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	dir := filepath.Join(linux.GOROOT, "src", path)
	if rest, ours := strings.CutPrefix(path, module); ours {
		dir, check.Importer = filepath.Join(s.root, rest), s
	}
	found, err := linux.ImportDir(dir, 0)
	var files []*ast.File
	for _, name := range found.GoFiles {
		file, wrong := parser.ParseFile(s.files, filepath.Join(dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		files, err = append(files, file), errors.Join(err, wrong)
	}
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		ast.Inspect(file, s.noteComment)
	}
	s.packages[path], _ = check.Check(path, s.files, files, nil) // it fails at each import that is not followed
	return s.packages[path], nil
}

func (s *source) noteComment(node ast.Node) bool {
	if field, ok := node.(*ast.Field); ok && field.Tag != nil && len(field.Names) > 0 {
		s.comments[field.Names[0].Pos()] = field.Doc.Text() + field.Comment.Text()
	}
	_, isFunc := node.(*ast.FuncDecl)
	return !isFunc
}
