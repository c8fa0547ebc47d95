package expr

import (
	"errors"
	"strings"

	"cel.dev/cel-go/common/types"
)

// Template is text with expressions in it, as in /orders/${payload.id}.
type Template []Part

// Part is literal text, or an expression.
type Part struct {
	Literal    string
	Expression *Expression
}

// CompileTemplate reads $${ as a literal ${.
func (l *Language) CompileTemplate(text string) (template Template, _ error) {
	for text != "" {
		literal, rest, found := strings.Cut(text, "${")
		if found && strings.HasSuffix(literal, "$") {
			literal += "{"
			found = false
		}
		if literal != "" {
			template = append(template, Part{Literal: literal})
		}
		text = rest
		if !found {
			continue
		}
		end := closingBrace(text)
		if end < 0 {
			return nil, errors.New("${ has no } to close it: write $${ for the characters themselves")
		}
		e, err := l.Compile(text[:end])
		if err != nil {
			return nil, err
		}
		template = append(template, Part{Expression: e})
		text = text[end+1:]
	}
	return template, nil
}

// closingBrace passes over the expression's own braces and strings. It returns -1 if there is none.
func closingBrace(text string) int {
	depth := 0
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// Sole returns the expression of a template that has nothing else, or nil.
func (t Template) Sole() *Expression {
	if len(t) != 1 {
		return nil
	}
	return t[0].Expression
}

// Constant returns the text of a template without expressions.
func (t Template) Constant() (text string, is bool) {
	for _, part := range t {
		if part.Expression != nil {
			return "", false
		}
		text += part.Literal
	}
	return text, true
}

// Eval returns the value of a sole expression, whatever its type, and the text of any other template.
func (t Template) Eval(variables Variables) (Value, error) {
	if sole := t.Sole(); sole != nil {
		return sole.Eval(variables)
	}
	text, err := t.Render(variables, nil)
	return String(text), err
}

// Render writes the text. escape, unless it is nil, is applied to the value of each expression.
func (t Template) Render(variables Variables, escape func(string) string) (string, error) {
	var out strings.Builder
	for _, part := range t {
		if part.Expression == nil {
			out.WriteString(part.Literal)
			continue
		}
		text, err := part.Expression.Text(variables)
		if err != nil {
			return "", err
		}
		if escape != nil {
			text = escape(text)
		}
		if out.Len()+len(text) > MaxOutputBytes {
			return "", part.Expression.Fault(ErrTooLarge)
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// Optional renders a template for a place that can be left out, as it is if a sole expression gives
// null or is absent.
func (t Template) Optional(variables Variables) (text string, given bool, _ error) {
	v, err := t.Eval(variables)
	if err != nil || IsNothing(v) {
		return "", false, err
	}
	text, err = Text(v)
	if err != nil {
		return "", false, t.Sole().Fault(err)
	}
	return text, true, nil
}

// Text evaluates an expression that must give something that [Text] writes.
func (e *Expression) Text(variables Variables) (string, error) {
	v, err := e.Eval(variables)
	if err != nil {
		return "", err
	}
	text, err := Text(v)
	if err != nil {
		return "", e.Fault(err)
	}
	return text, nil
}

// Content is [Expression.Text] for a place that takes bytes too.
func (e *Expression) Content(variables Variables) ([]byte, error) {
	v, err := e.Eval(variables)
	if err != nil {
		return nil, err
	}
	if data, ok := v.(types.Bytes); ok {
		return data, nil
	}
	text, err := Text(v)
	if err != nil {
		return nil, e.Fault(err)
	}
	return []byte(text), nil
}
