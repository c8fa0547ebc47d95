package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/kafka/topics"
)

// topicSettings are the part of an integration's settings that says where its topics are.
type topicSettings struct {
	Kafka   kafkaconn.Settings
	Name    string `env:"APP_NAME"`
	Input   string `env:"APP_KAFKA_INPUT_TOPIC"`
	Pattern string `env:"WAYBILL_INPUT_PATTERN"`
	Resend  string `env:"BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"`
	DLQ     string `env:"APP_KAFKA_DLQ_TOPIC"`
}

func (s *topicSettings) Validate() error {
	var problems setting.Problems
	problems.Merge(s.Kafka.Validate())
	if s.Name == "" && s.Input == "" && s.Pattern == "" {
		problems.Add("APP_NAME", "or APP_KAFKA_INPUT_TOPIC is required")
	} else {
		s.names(&problems)
	}
	return problems.Err()
}

func (s *topicSettings) names(problems *setting.Problems) (_ inputs.Set, dlq string) {
	dlq = cmp.Or(s.DLQ, topicname.DLQ)
	return inputs.Parse(problems, s.Name, s.Input, s.Pattern, dlq), dlq
}

// toCreate divides the input topics into those to create, and those that only their owner may.
// A topic that is the only input is created whatever its name.
func (s *topicSettings) toCreate(set inputs.Set) (ours, theirs []string) {
	if set.Only() != "" {
		return set.Names(), nil
	}
	for _, name := range []string{topicname.Input(s.Name), strings.ReplaceAll(s.Resend, "%s", s.Name)} {
		if name != "" && set.Has(name) && !slices.Contains(ours, name) {
			ours = append(ours, name)
		}
	}
	return ours, slices.DeleteFunc(slices.Clone(set.Names()), func(name string) bool { return slices.Contains(ours, name) })
}

// topicFlags are the flags for one topic.
type topicFlags struct {
	partitions, replicas uint16
	configs              []string
}

func (f *topicFlags) register(command *cobra.Command, prefix, topic string) {
	flags := command.Flags()
	flags.Uint16Var(&f.partitions, prefix+"partitions", 0, "the `number` of partitions of the "+topic+" (default: the broker's)")
	flags.Uint16Var(&f.replicas, prefix+"replication-factor", 0, "the `number` of replicas of the "+topic+" (default: the broker's)")
	flags.StringArrayVar(&f.configs, prefix+"config", nil, "a `name=value` setting of the "+topic+"; may be repeated")
}

func (f *topicFlags) spec(name string) (topics.Spec, error) {
	spec := topics.Spec{Name: name, Partitions: int32(f.partitions), ReplicationFactor: int16(f.replicas), Configs: map[string]string{}}
	if spec.ReplicationFactor < 0 {
		return spec, fmt.Errorf("the replication factor %d is out of range", f.replicas)
	}
	for _, config := range f.configs {
		key, value, ok := strings.Cut(config, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		if !ok || key == "" {
			return spec, fmt.Errorf("the topic setting %q is not name=value", config)
		}
		value = strings.TrimSpace(value)
		if earlier, given := spec.Configs[key]; given && earlier != value {
			return spec, fmt.Errorf("the topic setting %s is given two values", key)
		}
		spec.Configs[key] = value
	}
	return spec, nil
}

func newTopics() *cobra.Command {
	var input, dlq topicFlags
	var check, all bool
	create := &cobra.Command{
		Use:   "create",
		Short: "Create the integration's input topics and the DLQ, unless they exist",
		Long: `Create the input topics and the DLQ that the environment names, unless they exist.
Of several inputs, only the integration's own are created, unless --all is given.
An existing topic is never changed or deleted; where it differs from the flags, that is printed.`,
		Example: "  waybill topics create --partitions 12 --config retention.ms=604800000",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var settings topicSettings
			if err := setting.Parse(&settings, os.Environ()); err != nil {
				return err
			}
			set, dlqName := settings.names(new(setting.Problems)) // Parse has validated them
			ours, theirs := settings.toCreate(set)
			if all {
				ours, theirs = slices.Concat(ours, theirs), nil
			}
			inputSpec, inputErr := input.spec("")
			dlqSpec, dlqErr := dlq.spec(dlqName)
			if err := errors.Join(inputErr, dlqErr); err != nil {
				return err
			}
			var specs []topics.Spec
			for _, name := range ours {
				inputSpec.Name = name
				specs = append(specs, inputSpec)
			}
			for _, name := range theirs {
				fmt.Fprintf(command.OutOrStdout(), "%s: left to its owner; --all includes it\n", name)
			}
			return createTopics(command.Context(), command.OutOrStdout(), settings.Kafka, check, append(specs, dlqSpec)...)
		},
	}
	input.register(create, "", "input topic")
	dlq.register(create, "dlq-", "DLQ")
	create.Flags().BoolVar(&all, "all", false, "also create the listed inputs that are not the integration's own")
	create.Flags().BoolVar(&check, "check", false, "create nothing, and fail if a topic is missing or differs")
	command := &cobra.Command{Use: "topics", Short: "Create an integration's topics"}
	command.AddCommand(create)
	return command
}

func createTopics(ctx context.Context, out io.Writer, kafka kafkaconn.Settings, check bool, specs ...topics.Spec) error {
	options, err := kafka.Options()
	if err != nil {
		return err
	}
	admin, err := kadm.NewOptClient(append(options, kgo.ClientID("waybill-topics"))...)
	if err != nil {
		return err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	act := topics.Ensure
	if check {
		act = topics.Compare
	}
	var mismatch error
	for _, spec := range specs {
		result, err := act(ctx, admin, spec)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %s\n", spec.Name, result.Outcome)
		for _, drift := range result.Drift {
			fmt.Fprintf(out, "  %s; left as it is\n", drift)
		}
		if check && (result.Outcome == topics.Missing || len(result.Drift) > 0) {
			mismatch = errors.New("the topics are not as asked")
		}
	}
	return mismatch
}
