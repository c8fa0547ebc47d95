package protocodec

import (
	"context"
	"embed"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	// A schema may import these without a reference. They register themselves.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// confluentFiles declare the types that Confluent's serializers take as known.
//
//go:embed confluent
var confluentFiles embed.FS

// rootFile is the name of the schema itself, which no other file imports.
const rootFile = "schema of the registry.proto"

// maxNesting keeps a schema's brackets from exhausting the compiler's stack.
const maxNesting = 1000

// Compile parses a schema and its imports. Each is the text of a .proto file, or its descriptor in base64.
func Compile(text string, references []codec.Reference) (codec.Schema, error) {
	sources := sources{rootFile: text}
	for _, reference := range references {
		sources[reference.Name] = reference.Text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(sources), MaxParallelism: 1}
	compiled, err := compiler.Compile(context.Background(), rootFile)
	if err != nil {
		return nil, err
	}
	// The runtime's own descriptors are smaller and faster than the compiler's.
	set := new(descriptorpb.FileDescriptorSet)
	addFile(set, compiled[0], map[string]bool{})
	files, err := protodesc.NewFiles(set)
	if err != nil {
		return nil, err
	}
	file, err := files.FindFileByPath(rootFile)
	if err != nil {
		return nil, err
	}
	return &schema{text, newMessages(file.Messages(), nil, dynamicpb.NewTypes(files))}, nil
}

func addFile(set *descriptorpb.FileDescriptorSet, file protoreflect.FileDescriptor, added map[string]bool) {
	if added[file.Path()] {
		return
	}
	added[file.Path()] = true
	set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	for i := range file.Imports().Len() {
		addFile(set, file.Imports().Get(i).FileDescriptor, added)
	}
}

// sources holds files by the name that imports them. Nothing is ever read from disk.
type sources map[string]string

func (s sources) FindFileByPath(name string) (protocompile.SearchResult, error) {
	if text, ok := s[name]; ok {
		file, err := parse(name, text)
		return protocompile.SearchResult{Proto: file}, err
	}
	if text, err := confluentFiles.ReadFile(name); err == nil {
		file, err := parse(name, string(text))
		return protocompile.SearchResult{Proto: file}, err
	}
	if file, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil && strings.HasPrefix(name, "google/type/") {
		return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(file)}, nil
	}
	return protocompile.SearchResult{}, fmt.Errorf("it imports %.200q, and has no reference of that name", name)
}

func parse(name, text string) (*descriptorpb.FileDescriptorProto, error) {
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil {
		file := new(descriptorpb.FileDescriptorProto)
		err := proto.Unmarshal(serialized, file)
		file.Name = &name
		addJSONNames(file.Extension, file.MessageType)
		return file, err
	}
	if nesting(text) > maxNesting {
		return nil, fmt.Errorf("it is nested more than %d levels deep", maxNesting)
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	// The parser's own checks refuse "option map_entry = true", which is how Confluent's registry
	// spells out a map. The descriptors are checked when they are built.
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	return result.FileDescriptorProto(), nil
}

// addJSONNames fills in what most languages' descriptors leave out, and the compiler expects.
func addJSONNames(fields []*descriptorpb.FieldDescriptorProto, messages []*descriptorpb.DescriptorProto) {
	for _, field := range fields {
		if field.JsonName == nil {
			field.JsonName = new(wordStart.ReplaceAllStringFunc(field.GetName(), func(start string) string {
				return strings.ToUpper(strings.TrimLeft(start, "_"))
			}))
		}
	}
	for _, message := range messages {
		addJSONNames(slices.Concat(message.Field, message.Extension), message.NestedType)
	}
}

var wordStart = regexp.MustCompile(`_+.?`)

func nesting(text string) (deepest int) {
	depth := 0
	for _, c := range []byte(text) {
		switch c {
		case '{':
			depth++
			deepest = max(deepest, depth)
		case '}':
			depth = max(0, depth-1)
		}
	}
	return deepest
}
