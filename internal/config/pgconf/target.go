package pgconf

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// target is what a connection string says, whatever its syntax.
type target struct {
	variable string // the one it was read from

	hosts, ports          []string
	database, user        string
	password              setting.Secret
	searchPath, appName   string
	sessionAttrs          string
	poolSize              int
	connectTimeout        time.Duration
	sslMode               sslMode
	ssl                   bool // JDBC's ssl=true, which makes verify-full the default
	uncheckedByDefault    bool // sslMode is prefer because no setting chose one
	rootCert              string
	roots                 *x509.CertPool // read from rootCert, if that is a file
	clientCert, clientKey string
	clientKeyPassword     setting.Secret
	sslNegotiation        string
	channelBinding        string
	requireAuth           string
}

// userInfoPassword is the key for a URL's own password. Unlike a password parameter, it cannot
// spill into the keys that follow.
const userInfoPassword = "userinfopassword"

// ignoredKeys lists the folded keys that only tune another driver, and are ignored.
// Trust Server Certificate is among them: the SSL mode alone decides what is checked.
var ignoredKeys = strings.Fields(`
	adaptivefetch assumeminserverversion autoprepareminusages autosave binarytransfer cancellationtimeout
	cancelsignaltimeout clientencoding commandtimeout connectionidlelifetime connectionlifetime
	connectionpruninginterval defaultrowfetchsize encoding enlist hostrecheckseconds includeerrordetail
	keepalive keepalives keepalivescount keepalivesidle keepalivesinterval loadbalancehosts loggerlevel
	logintimeout logparameters logservererrordetail logunclosedconnections maxautoprepare minimumpoolsize
	minpoolsize multiplexing noresetonclose persistsecurityinfo pgbouncer pooling preferquerymode
	preparedstatementcachequeries preparedstatementcachesizemib preparethreshold readbuffersize
	receivebuffersize rewritebatchedinserts sendbuffersize servercompatibilitymode sockettimeout stringtype
	tcpkeepalive tcpkeepaliveinterval tcpkeepalivetime tcpnodelay timezone trustservercertificate
	writebuffersize`)

var errUnknown = errors.New("is not supported, and might bear on security: remove it")

// readTarget parses text, the value of variable, and adds what is wrong with it to problems.
func readTarget(problems *setting.Problems, variable, text string, parse func(string) ([]parameter, error)) target {
	t := target{variable: variable}
	if err := checkPasted(text); err != nil {
		problems.Add(variable, err.Error())
		return t
	}
	params, err := parse(text)
	if err == nil && slices.ContainsFunc(params, func(p parameter) bool { return strings.Contains(p.value, "\x00") }) {
		err = errors.New("holds a NUL byte")
	}
	if err != nil {
		problems.Add(variable, err.Error())
		return t
	}
	var hosts, ports string
	afterPassword := false
	for _, p := range params {
		key := setting.Fold(p.key)
		switch key {
		case "host", "server":
			hosts = p.value
		case "port":
			ports = p.value
		default:
			err := t.set(key, p.value)
			if errors.Is(err, errUnknown) && (p.mayBeSecret || afterPassword || !plainKey.MatchString(p.key)) {
				problems.Add(variable, "has an unsupported parameter, not named here since it may be part of a password that needs quoting or escaping; if it is not, move it before the password to see its name")
			} else if err != nil {
				problems.Addf(variable, "has a parameter %q that %v", p.key, err)
			}
		}
		afterPassword = afterPassword || slices.Contains([]string{"password", "pwd", "psw", "sslpassword"}, key)
	}
	if err := t.setHosts(hosts, ports); err != nil {
		problems.Add(variable, err.Error())
	}
	return t
}

var plainKey = regexp.MustCompile(`^[\w .-]{1,64}$`)

// set applies one parameter, by its folded key in Npgsql, JDBC or libpq.
func (t *target) set(key, value string) (err error) {
	switch key {
	case "database", "db", "dbname":
		t.database = value
	case "username", "user", "userid", "uid":
		t.user = value
	case "password", "pwd", "psw", userInfoPassword:
		t.password = setting.Secret(value)
	case "applicationname":
		t.appName = value
	case "searchpath", "currentschema":
		t.searchPath, err = quoteSearchPath(value)
	case "options":
		err = t.setOptions(value)
	case "maximumpoolsize", "maxpoolsize", "poolmaxconns":
		t.poolSize, err = number(value, 1, maxPoolSize)
	case "timeout", "connecttimeout":
		var seconds int
		seconds, err = number(value, 0, 3600)
		t.connectTimeout = time.Duration(seconds) * time.Second
	case "targetsessionattributes", "targetsessionattrs", "targetservertype":
		// The journal writes, so a standby is never what is wanted.
		t.sessionAttrs, err = setting.Choose(value, "any", "primary", "read-write", "master", "prefer-primary")
		if t.sessionAttrs == "master" || t.sessionAttrs == "prefer-primary" {
			t.sessionAttrs = "primary"
		}
	default:
		err = t.setSecurity(key, value)
	}
	return err
}

func (t *target) setSecurity(key, value string) (err error) {
	switch key {
	case "sslmode":
		earlier := t.sslMode
		if strings.TrimSpace(value) == "" {
			return nil
		}
		t.sslMode, err = setting.Choose(sslMode(value), sslModes...)
		if err == nil && earlier != "" && earlier != t.sslMode {
			err = errors.New("is given twice, with different values")
		}
	case "ssl":
		value, err = setting.Choose(value, "true", "false")
		t.ssl = t.ssl || value == "true"
	case "rootcertificate", "sslrootcert":
		t.rootCert = value
	case "sslcertificate", "sslcert":
		t.clientCert = value
	case "sslkey":
		t.clientKey = value
	case "sslpassword":
		t.clientKeyPassword = setting.Secret(value)
	case "sslnegotiation":
		t.sslNegotiation, err = setting.Choose(value, "postgres", "direct")
	case "channelbinding":
		t.channelBinding, err = setting.Choose(value, "prefer", "require", "disable")
	case "requireauth":
		t.requireAuth = strings.NewReplacer("scramsha256", "scram-sha-256").Replace(setting.Fold(value))
	case "gssencmode", "gssencryptionmode":
		_, err = setting.Choose(value, "disable", "allow", "prefer")
	default:
		if !slices.Contains(ignoredKeys, key) {
			err = errUnknown
		}
	}
	return err
}

// setHosts reads a list of hosts. One without a port takes it from ports: one for all, or one each.
func (t *target) setHosts(hosts, ports string) error {
	if strings.TrimSpace(hosts) == "" {
		return errors.New("names no host")
	}
	hostList, portList := strings.Split(hosts, ","), strings.Split(ports, ",")
	if len(portList) > 1 && len(portList) != len(hostList) {
		return errors.New("must give one port, or one for each host")
	}
	for i, address := range hostList {
		socket := ""
		address = strings.TrimSpace(address)
		if strings.HasPrefix(address, "/") {
			socket = address
			address = "localhost"
		}
		host, port, err := setting.HostPort(address, cmp.Or(strings.TrimSpace(portList[i%len(portList)]), "5432"))
		if err != nil {
			return err
		}
		t.hosts = append(t.hosts, cmp.Or(socket, host))
		t.ports = append(t.ports, port)
	}
	return nil
}

func number(value string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
	}
	return n, nil
}
