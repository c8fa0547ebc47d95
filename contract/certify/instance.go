package certify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/internal/localstack"
)

// An instance is one integration: a name, a database, topics, a target and at
// most one adapter process at a time.
type instance struct {
	testbed *testbed

	app        string // APP_NAME, and so the consumer group.
	input, dlq string
	database   string
	token      string
	logPath    string

	db      *pgxpool.Pool
	target  *target
	process *process
	port    int

	mu      sync.Mutex
	readers map[string]*topicReader
	undo    []func(context.Context) error
}

var notFileName = regexp.MustCompile(`[^A-Za-z0-9-]+`)

func (s *testbed) newInstance(label string) *instance {
	id := unique()
	app := "certify-" + id
	return &instance{
		testbed:  s,
		app:      app,
		input:    "bip." + app + ".in",
		dlq:      "bip." + app + ".dlq",
		database: "certify_" + id,
		token:    unique() + unique() + unique(),
		logPath:  filepath.Join(s.logDir, notFileName.ReplaceAllString(label, "_")+"-"+id+".log"),
		readers:  map[string]*topicReader{},
	}
}

func (in *instance) provision(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// An interrupt in the middle of a creation would leave it unknown whether
	// there is anything to remove.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), setupTimeout)
	defer cancel()
	in.target = startTarget()
	in.onClose(func(context.Context) error {
		in.target.close()
		return nil
	})
	if err := in.createDatabase(ctx); err != nil {
		return fmt.Errorf("create a database: %w", err)
	}
	in.onClose(in.deleteGroup)
	return errors.Join(in.createTopic(ctx, in.input, inputPartitions), in.createTopic(ctx, in.dlq, 1))
}

// onClose registers how to remove something that has just been made. Nothing
// else is ever removed.
func (in *instance) onClose(undo func(context.Context) error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.undo = append(in.undo, undo)
}

func (in *instance) close() error {
	return errors.Join(in.process.kill(), runCleanups(in.undo))
}

// connectionVariables matches the variables that say where an adapter connects.
var connectionVariables = regexp.MustCompile(`^(PORT|APP_NAME|APP_KAFKA_(INPUT|DLQ)_TOPIC|KAFKA_BOOTSTRAP_SERVERS|CERTIFY_\w+|` +
	`POSTGRES_(CONNECTION_STRING|JDBC_URL|USERNAME|PASSWORD)|WAYBILL_(HTTP_ADDR|ADMIN_TOKEN|\w*GROUP\w*)|` +
	`BASIS_MESSAGE_STORE_(REPLAY_INPUT_TOPIC_PATTERN|DLQ_URI))=`)

// notInherited matches what the adapter must not inherit from the caller's shell,
// which may well be set up for a real deployment.
var notInherited = regexp.MustCompile(`^(APP_|KAFKA_|POSTGRES_|BASIS_|WAYBILL_|QUARKUS_DATASOURCE_|PG)`)

func checkEnv(env []string) error {
	var problems []error
	for i, setting := range env {
		name, _, ok := strings.Cut(setting, "=")
		switch {
		case !ok || name == "":
			problems = append(problems, fmt.Errorf("setting %d for the adapter is not of the form NAME=value", i+1))
		case connectionVariables.MatchString(setting):
			problems = append(problems, fmt.Errorf("%s cannot be set: the suite connects the adapter to its own topics, database and port", name))
		}
	}
	return errors.Join(problems...)
}

// environment lists the adapter's variables. Of two with one name, the later counts.
func (in *instance) environment(scenario []string) []string {
	pg := in.testbed.postgres
	jdbc := url.URL{
		Scheme: "postgresql", Host: net.JoinHostPort(pg.Host, strconv.Itoa(int(pg.Port))),
		Path: "/" + in.database, RawQuery: in.testbed.postgresTLS.Encode(),
	}
	own := []string{
		"APP_NAME=" + in.app,
		"APP_ENVIRONMENT=certify",
		"APP_TENANT=certify",
		"KAFKA_BOOTSTRAP_SERVERS=" + strings.Join(in.testbed.brokers, ","),
		"APP_KAFKA_INPUT_TOPIC=" + in.input,
		"APP_KAFKA_DLQ_TOPIC=" + in.dlq,
		"BASIS_MESSAGE_STORE_DLQ_URI=kafka:" + in.dlq,
		"POSTGRES_JDBC_URL=jdbc:" + jdbc.String(),
		"POSTGRES_USERNAME=" + in.testbed.role,
		"POSTGRES_PASSWORD=" + in.testbed.password,
		"BASIS_MESSAGE_STORE_SINK=postgres",
		"BASIS_MESSAGE_STORE_STEP_OUTCOME_STORE=postgres",
		"BASIS_MESSAGE_STORE_HANDLER_RETRY_DELAY_MS=20",
		"PORT=" + strconv.Itoa(in.port),
		"CERTIFY_PLAN_URL=" + in.target.url("/plan"),
		"CERTIFY_TARGET_URL=" + in.target.url("/target"),
		"WAYBILL_TARGET_URL=" + in.target.url("/target"),
		"WAYBILL_BRAKE=off", // Scenarios fail many keys at once, which would look like an outage.
		"WAYBILL_HTTP_ADDR=" + in.address(),
		"WAYBILL_ADMIN_TOKEN=" + in.token,
	}
	return slices.Concat(slices.DeleteFunc(os.Environ(), notInherited.MatchString), own, in.testbed.opts.Env, scenario)
}

func (in *instance) address() string { return localstack.Addr(in.port) }
