package risk

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/shallow"
)

// A command that goes past these limits is asked about.
const (
	maxText   = 200_000   // bytes in one script
	maxDepth  = 24        // wrappers, functions and scripts within each other
	maxBraces = 256       // words from one brace expansion
	maxWork   = 4_000_000 // about one for each byte that is handled
	stepWork  = 40        // for a statement or a path
)

// walker goes through a command as a shell would, but takes every branch and runs nothing.
// Its methods that stand for running something take the input and return the output.
type walker struct {
	judge *Judge
	rules [][]Rule

	windows     bool
	project     string // the directory where the command starts
	dir         string
	vars        map[string]string
	files       map[string]string // what the command has written so far
	aliases     map[string]string
	functions   map[string]*syntax.Stmt
	uncalled    []*syntax.Stmt // the bodies of functions that nothing has called
	calling     []string       // the functions being walked
	conditional bool           // the current statement may not run
	depth, work int

	words    []string // the simple command at hand
	excepted bool     // a user's rule allows it

	matched  map[string]bool
	reported map[string]bool
	findings []Finding
}

func walk(j *Judge, rules [][]Rule, text, dir string) *walker {
	dir = strings.ReplaceAll(dir, `\`, "/")
	windows := hasDrive(dir)
	if windows {
		dir = withoutDrive(dir)
	}
	dir = path.Clean(dir)
	w := &walker{
		judge: j, rules: rules, windows: windows, project: dir, dir: dir,
		vars: map[string]string{}, files: map[string]string{}, aliases: map[string]string{}, functions: map[string]*syntax.Stmt{},
		matched: map[string]bool{}, reported: map[string]bool{},
	}
	w.script(text, "")
	for len(w.uncalled) > 0 { // a later command could call them
		body := w.uncalled[0]
		w.uncalled = w.uncalled[1:]
		w.statement(body, "")
	}
	if w.work > maxWork {
		w.raise(Unreadable)
	}
	return w
}

// spend counts work and reports whether the walk may go on.
func (w *walker) spend(work int) bool {
	if w.work += work; w.depth > maxDepth {
		w.work += maxWork
	}
	return w.work <= maxWork
}

func (w *walker) script(text, stdin string) (stdout string) {
	if strings.Contains(text, fetched) {
		w.raise(remoteCode)
		return unknown
	}
	if len(text) > maxText || !w.spend(len(text)) {
		w.raise(Unreadable)
		return unknown
	}
	// A shell runs the statements that come before a syntax error, so they are judged too.
	var stmts []*syntax.Stmt
	for stmt, err := range syntax.NewParser().StmtsSeq(shallow.Reader(text)) {
		if err != nil {
			w.raise(Unreadable)
			continue
		}
		stmts = append(stmts, stmt)
	}
	return w.statements(stmts, stdin)
}

// isolate returns a function that undoes later changes to the variables and the directory.
func (w *walker) isolate() (restore func()) {
	dir, vars := w.dir, w.vars
	if w.spend(4 * len(vars)) {
		w.vars = maps.Clone(vars)
	}
	return func() { w.dir, w.vars = dir, vars }
}

func (w *walker) subshell(stmts []*syntax.Stmt, stdin string) string {
	defer w.isolate()()
	return w.statements(stmts, stdin)
}

func (w *walker) statements(stmts []*syntax.Stmt, stdin string) string {
	var stdout strings.Builder
	for _, stmt := range stmts {
		stdout.WriteString(w.statement(stmt, stdin))
	}
	return stdout.String()
}

// branch walks statements that may or may not run.
func (w *walker) branch(stdin string, stmts ...*syntax.Stmt) string {
	defer func(was bool) { w.conditional = was }(w.conditional)
	w.conditional = true
	return w.statements(stmts, stdin)
}

func (w *walker) statement(s *syntax.Stmt, stdin string) (stdout string) {
	if s == nil || !w.spend(stepWork+len(stdin)) {
		return unknown
	}
	defer w.about(nil)()
	for _, r := range s.Redirs {
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			q := verbatim
			if delimiter := r.Word.Lit(); delimiter != "" && !strings.Contains(delimiter, `\`) {
				q = doubleQuoted
			}
			stdin = w.text(r.Hdoc, q)
		case syntax.WordHdoc:
			stdin = w.text(r.Word, unquoted) + "\n"
		case syntax.RdrIn:
			stdin = w.read(w.text(r.Word, unquoted), stdin)
		}
	}
	dir := w.dir
	stdout = w.command(s.Cmd, stdin)
	dir, w.dir = w.dir, dir // files are opened before the command can change directory
	for _, r := range s.Redirs {
		if stdout = w.redirect(r, stdout); overwritesItsInput(s, r) {
			w.raise(emptiedFile)
		}
	}
	w.dir = dir
	w.spend(len(stdout))
	return stdout
}

// overwritesItsInput finds "sort a > a", where the shell empties the file before it is read.
func overwritesItsInput(s *syntax.Stmt, r *syntax.Redirect) bool {
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && r.Op == syntax.RdrOut && r.Word.Lit() != "" && len(call.Args) > 1 && like("sort|uniq|cat|sed|awk|grep|jq|cut|head|tail|iconv", call.Args[0].Lit()) &&
		call.Args[len(call.Args)-1].Lit() == r.Word.Lit()
}

// redirect returns what is left of the output after a redirection.
func (w *walker) redirect(r *syntax.Redirect, stdout string) string {
	op := r.Op.String()
	if !strings.Contains(op, ">") {
		return stdout
	}
	target := w.text(r.Word, unquoted)
	if _, err := strconv.Atoi(target); op == ">&" && (err == nil || target == "-") {
		return stdout
	}
	if r.N != nil && r.N.Value != "1" {
		w.write(target, unknown)
		return stdout
	}
	if strings.HasSuffix(op, ">>") {
		stdout = w.files[w.resolve(target)] + stdout
	} else if stdout == "" && !like("/dev/*|/tmp/*|*__init__.py|*keep", target) {
		w.raise(emptiedFile)
	}
	w.write(target, stdout)
	return ""
}

func (w *walker) command(command syntax.Command, stdin string) (stdout string) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		words := w.fields(c.Args...)
		if len(words) > 0 && len(c.Assigns) > 0 {
			defer w.isolate()()
		}
		w.assign(c.Assigns)
		return w.call(words, stdin)
	case *syntax.DeclClause:
		w.assign(c.Args)
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return w.subshell([]*syntax.Stmt{c.Y}, w.subshell([]*syntax.Stmt{c.X}, stdin))
		}
		return w.statement(c.X, stdin) + w.branch(stdin, c.Y)
	case *syntax.Block:
		return w.statements(c.Stmts, stdin)
	case *syntax.Subshell:
		return w.subshell(c.Stmts, stdin)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			stdout += w.branch(stdin, slices.Concat(c.Cond, c.Then)...)
		}
	case *syntax.WhileClause:
		return derived(w.branch(stdin, slices.Concat(c.Cond, c.Do)...))
	case *syntax.ForClause:
		return w.loop(c, stdin)
	case *syntax.FuncDecl:
		w.define(c)
	default:
		w.substitutions(c)
		return unknown
	}
	return stdout
}

// substitutions walks the commands inside a node whose own meaning does not matter.
func (w *walker) substitutions(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool {
		stmt, ok := n.(*syntax.Stmt)
		if ok {
			w.branch(unknown, stmt)
		}
		return !ok
	})
}

func (w *walker) loop(c *syntax.ForClause, stdin string) string {
	over, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		w.substitutions(c)
		return unknown
	}
	items := w.fields(over.Items...)
	if len(items) == 0 || len(items) > maxBraces {
		items = []string{derived(items...)}
	}
	var stdout strings.Builder
	for _, item := range items {
		w.vars[over.Name.Value] = item
		stdout.WriteString(w.statements(c.Do, stdin))
	}
	return stdout.String()
}

func (w *walker) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		value := w.text(a.Value, unquoted)
		if a.Array != nil {
			var items []string
			for _, item := range a.Array.Elems {
				if item.Value != nil {
					items = append(items, w.fields(item.Value)...)
				}
			}
			value = strings.Join(items, fieldBreak)
		}
		if a.Name == nil || a.Naked {
			continue
		}
		old, set := w.vars[a.Name.Value]
		switch {
		case a.Index != nil:
			w.substitutions(a.Index)
			value = derived(old, value)
		case a.Append && a.Array != nil:
			value = old + fieldBreak + value
		case a.Append:
			value = old + value
		case set && w.conditional && old != value:
			value = derived(old, value)
		}
		w.spend(len(value))
		w.vars[a.Name.Value] = value
	}
}

func (w *walker) define(f *syntax.FuncDecl) {
	if f.Name == nil {
		w.substitutions(f)
		return
	}
	w.functions[f.Name.Value] = f.Body
	w.uncalled = append(w.uncalled, f.Body)
	calls, forks := 0, false
	syntax.Walk(f.Body, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CallExpr:
			if len(n.Args) == 1 && n.Args[0].Lit() == f.Name.Value {
				calls++
			}
		case *syntax.Stmt:
			forks = forks || n.Background
		case *syntax.BinaryCmd:
			forks = forks || n.Op == syntax.Pipe
		}
		return w.spend(1)
	})
	if calls > 1 && forks {
		w.raise(forkBomb)
	}
}

func (w *walker) function(name string, args []string, stdin string) string {
	if slices.Contains(w.calling, name) {
		return unknown
	}
	w.spend(len(w.uncalled))
	w.uncalled = slices.DeleteFunc(w.uncalled, func(body *syntax.Stmt) bool { return body == w.functions[name] })
	w.calling = append(w.calling, name)
	defer func() { w.calling = w.calling[:len(w.calling)-1] }()
	w.setArguments(args)
	defer w.setArguments(nil)
	return w.statement(w.functions[name], stdin)
}

// setArguments sets $1 and the rest. Those that are not given become unknown.
func (w *walker) setArguments(args []string) {
	w.vars["@"] = strings.Join(args, fieldBreak)
	if args == nil {
		w.vars["@"] = unknown
	}
	w.vars["*"] = w.vars["@"]
	for i := range 9 {
		if name := strconv.Itoa(i + 1); i < len(args) {
			w.vars[name] = args[i]
		} else {
			delete(w.vars, name)
		}
	}
}
