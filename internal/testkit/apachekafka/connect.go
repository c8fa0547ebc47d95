package apachekafka

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/waybill-go/waybill/internal/localstack"
)

//go:embed connect.xml
var connectPOM []byte

// StartConnect starts a standalone Kafka Connect worker that has Debezium's
// Postgres connector and Apicurio's Avro converter. Each connector is given by its
// properties. The worker keeps its files and connect.log in dir. Its REST API,
// which by default listens on every interface, is on loopback.
func StartConnect(ctx context.Context, dir, bootstrap string, connectors ...map[string]string) (*localstack.Process, error) {
	classPath, err := fetchJars(ctx, connectPOM)
	if err != nil {
		return nil, err
	}
	port, err := localstack.FreePort()
	if err != nil {
		return nil, err
	}
	worker := map[string]string{
		"bootstrap.servers":            bootstrap,
		"listeners":                    "http://" + localstack.Addr(port),
		"rest.advertised.host.name":    "127.0.0.1",
		"key.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":              "org.apache.kafka.connect.json.JsonConverter",
		"offset.storage.file.filename": filepath.Join(dir, "offsets"),
		"plugin.discovery":             "service_load", // scanning every jar takes many seconds
		"producer.enable.metrics.push": "false",
	}
	cmd := exec.Command("java", smallJVM...)
	cmd.Args = append(cmd.Args, "-XX:-UsePerfData", "-Djava.io.tmpdir="+dir, "-Duser.timezone=UTC",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath, "org.apache.kafka.connect.cli.ConnectStandalone")
	for i, properties := range slices.Insert(connectors, 0, worker) {
		path := filepath.Join(dir, fmt.Sprintf("connect-%d.properties", i))
		if err := saveProperties(path, properties); err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, path)
	}
	return localstack.StartProcess(cmd, filepath.Join(dir, "connect.log"), syscall.SIGKILL)
}
