// Package apachekafka runs one Apache Kafka node, or three, in KRaft mode on loopback.
//
// It needs Java 17 or newer on the PATH, and Maven the first time, to fetch the
// jars. The broker creates no topics by itself, starts a rebalance at once,
// takes session timeouts from half a second, and supports transactions.
package apachekafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

const (
	propertiesFile = "server.properties"
	logFile        = "kafka.log"
	clusterID      = "waybill-local-cluster0"
)

// smallJVM favours a quick start and little memory over peak speed.
var smallJVM = []string{"-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// Config describes a broker. The zero value is a plaintext one in a temporary
// folder, on free ports.
type Config struct {
	// Dir holds the data and kafka.log, and is reused if it has data. Empty
	// means a temporary folder, which Close removes.
	Dir string
	// Port is the plaintext listener's loopback port. Zero picks a free one.
	Port int
	// AdvertisedAddr is where the plaintext listener sends its clients, such as
	// a proxy in front of Port. Empty means the listener's own address.
	AdvertisedAddr string
	// Properties are server properties by name. They replace the defaults.
	Properties map[string]string
	// Users, if there are any, add a SASL_SSL listener on which each can log in
	// with PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
	Users []User
	// JWKSURL, if set, lets the SASL_SSL listener take OAUTHBEARER tokens signed by
	// the keys there, for the audience "waybill". The principal is their subject.
	JWKSURL string
	// ClientCertificates adds an SSL listener that requires a certificate from the
	// authority of [Broker.Certs]. The principal is its subject, as in User:CN=orders.
	ClientCertificates bool
	// Authorizer makes the TLS listeners allow only what ACLs do. The plaintext
	// listener may do everything.
	Authorizer bool
	// JVMOptions replace the defaults, a 512 MB heap and the quick compiler
	// only. A benchmark should set its own.
	JVMOptions []string
}

// User is a login on the SASL_SSL listener.
type User struct{ Name, Password string }

// Broker is a Kafka node. Stop, Kill, Restart and Close must not be called
// concurrently with one another.
type Broker struct {
	cfg       Config
	dir       localstack.WorkDir
	classPath string
	certs     *certs.Bundle
	process   *localstack.Process

	controllerPort, internalPort, securePort, certificatePort int
}

// Start returns when the broker can coordinate consumer groups. ctx bounds the
// start only; the broker runs until Stop or Close.
func Start(ctx context.Context, cfg Config) (*Broker, error) {
	dir, err := localstack.OpenWorkDir(cfg.Dir, "kafka")
	if err != nil {
		return nil, err
	}
	b := &Broker{cfg: cfg, dir: dir}
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare Apache Kafka: %w", err), b.Close())
	}
	if err := b.Restart(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Addr returns the plaintext bootstrap address.
func (b *Broker) Addr() string { return localstack.Addr(b.cfg.Port) }

// DirectAddr returns a plaintext bootstrap address whose clients are not sent to AdvertisedAddr.
func (b *Broker) DirectAddr() string { return localstack.Addr(b.internalPort) }

// SecureAddr returns the SASL_SSL bootstrap address of a broker with Users.
func (b *Broker) SecureAddr() string { return localstack.Addr(b.securePort) }

// CertificateAddr returns the SSL bootstrap address of a broker with ClientCertificates.
func (b *Broker) CertificateAddr() string { return localstack.Addr(b.certificatePort) }

// Certs returns the certificates of the TLS listeners.
func (b *Broker) Certs() *certs.Bundle { return b.certs }

// CAFile returns the path of a PEM file with the authority that signed the
// certificate of the TLS listeners.
func (b *Broker) CAFile() string { return b.dir.Path("ca.pem") }

// Stop shuts the broker down cleanly. The data stays.
func (b *Broker) Stop() error { return b.process.Stop(syscall.SIGTERM) }

// Kill ends the broker with SIGKILL, so that the next start recovers its logs.
// That start waits about ten seconds for the old registration to lapse. A kill
// between a transaction's commit and its marker can leave the transaction open
// on the partition, where it blocks read_committed consumers.
func (b *Broker) Kill() error { return b.process.Abort() }

// Close stops the broker and removes its folder if that is temporary.
func (b *Broker) Close() error {
	stop := b.Stop
	if b.cfg.Dir == "" {
		stop = b.Kill // a clean shutdown takes seconds, for data about to go
	}
	return errors.Join(stop(), b.dir.Close())
}

// Restart stops the broker if it is running, and starts it on the same data
// and ports.
func (b *Broker) Restart(ctx context.Context) error {
	err := b.Stop()
	if err == nil {
		err = localstack.CheckPort(b.cfg.Port)
	}
	if err == nil {
		cmd := b.java("kafka.Kafka", b.dir.Path(propertiesFile))
		b.process, err = localstack.StartProcess(cmd, b.dir.Path(logFile), syscall.SIGKILL)
	}
	if err == nil {
		err = b.process.WaitReady(ctx, b.probe)
	}
	if err != nil {
		return fmt.Errorf("start Apache Kafka: %w", err)
	}
	return nil
}

// ReplaceAuthority restarts the broker with a certificate from another authority,
// and trusts only that one for clients. It rewrites [Broker.CAFile].
func (b *Broker) ReplaceAuthority(ctx context.Context) (err error) {
	b.certs, err = certs.New()
	if err == nil {
		err = b.writeProperties()
	}
	if err != nil {
		return err
	}
	return b.Restart(ctx)
}

func (b *Broker) prepare(ctx context.Context) (err error) {
	b.classPath, err = fetchJars(ctx, brokerPOM)
	if err != nil {
		return err
	}
	for _, port := range []*int{&b.cfg.Port, &b.controllerPort, &b.internalPort, &b.securePort, &b.certificatePort} {
		if *port != 0 {
			continue
		}
		*port, err = localstack.FreePort()
		if err != nil {
			return err
		}
	}
	b.certs, err = certs.New()
	if err != nil {
		return err
	}
	if err := b.writeProperties(); err != nil {
		return err
	}
	return b.format(ctx)
}

// format prepares the storage, with the SCRAM users, unless that is done.
func (b *Broker) format(ctx context.Context) error {
	if _, err := os.Stat(b.dir.Path("data/meta.properties")); err == nil {
		return nil
	}
	cmd := b.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", b.dir.Path(propertiesFile))
	for _, u := range b.cfg.Users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			cmd.Args = append(cmd.Args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, u.Name, u.Password))
		}
	}
	return localstack.RunProcess(ctx, cmd, b.dir.Path(logFile), syscall.SIGKILL)
}

func (b *Broker) java(args ...string) *exec.Cmd {
	options := b.cfg.JVMOptions
	if options == nil {
		options = smallJVM
	}
	cmd := exec.Command("java", options...)
	cmd.Args = append(cmd.Args,
		"-XX:-UsePerfData", // a killed JVM would leave that file behind
		"-Djava.io.tmpdir="+b.dir.Path(""),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+b.cfg.JWKSURL,
		"-cp", b.classPath)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

// probe asks for a group's offsets, which has the broker create and load its
// offsets topic now and not during a client's first join. It uses the internal
// listener, since the advertised address may be a proxy that is refusing.
func (b *Broker) probe(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Addr())
	if err != nil {
		return err
	}
	_ = conn.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.DirectAddr()), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).FetchOffsets(ctx, "waybill-probe")
	return err
}
