package kafkaconn

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"

func TestSeeds(t *testing.T) {
	var s Settings
	require.NoError(t, setting.Parse(&s, []string{varServers + "= a:1, b ,,[::1]:3,PLAINTEXT://c:4,\r\n"}))
	assert.Equal(t, []string{"a:1", "b:9092", "[::1]:3", "c:4"}, s.seeds(new(setting.Problems), plaintext))
}

func TestRefusals(t *testing.T) {
	jaas := varJAAS + "=" + scramModule + ` required username="ann" password="hush";`
	oauth := func(environ ...string) []string {
		return append(environ, varProtocol+"=SASL_SSL", varMechanism+"=OAuthBearer")
	}
	for want, environ := range map[string][]string{
		varServers + " is required":                        {varServers + "= , "},
		varServers + " has a port":                         {varServers + "=a:b"},
		varServers + " has a host":                         {varServers + "=ann:hush@a:1"},
		varServers + " has a scheme":                       {varServers + "=SASL_SSL://a:1"},
		varProtocol + " must be one of":                    {varProtocol + "=tls", varPassword + "=hush"},
		varMechanism + " must be one of":                   {varMechanism + "=GSSAPI"},
		varUsername + " is required":                       {varProtocol + "=SaslSsl", varPassword + "=hush"},
		varPassword + " is required":                       {varProtocol + "=sasl-plaintext", varUsername + "=ann", varPassword + "= "},
		varPassword + " is set, but":                       {varProtocol + "=SSL", varPassword + "=hush"},
		varJAAS + " is set, but":                           {jaas},
		varJAAS + " disagrees":                             {varProtocol + "=SASL_SSL", jaas, varUsername + "=bob"},
		varJAAS + " must have the form":                    {varProtocol + "=SASL_SSL", strings.Replace(jaas, `hush"`, "hush", 1)},
		varJAAS + " must name":                             {varProtocol + "=SASL_SSL", strings.Replace(jaas, "Scram", "Krb5", 1)},
		varJAAS + " has an option":                         {varProtocol + "=SASL_SSL", strings.Replace(jaas, ";", " hush=1;", 1)},
		varCA + " is set, but":                             {varCA + "=ca.pem"},
		varCA + " names a CA file that cannot":             {varProtocol + "=SSL", varCA + "=missing.pem"},
		varTruststore + " names a CA file that is not PEM": {varProtocol + "=SSL", varTruststore + "=jaas.go"},
		varCertificate + " is set, but":                    {varCertificate + "=user.crt"},
		varKey + " is set, but":                            {varProtocol + "=SSL", varKey + "=user.key"},
		varKeystorePassword + " is set, but":               {varProtocol + "=SSL", varKeystorePassword + "=hush"},
		"both give a client certificate":                   {varProtocol + "=SSL", varCertificate + "=a", varKeystore + "=b"},
		"must be the path of a file":                       {varProtocol + "=SSL", varCertificate + "=-----BEGIN PRIVATE KEY-----hush"},
		varKeystore + " cannot be read":                    {varProtocol + "=SSL", varKeystore + "=hush"},
		varPassword + "_FILE cannot be read":               {varProtocol + "=SASL_SSL", varUsername + "=ann", varPassword + "_FILE=hush"},
		varPassword + "_FILE is set, but":                  {varPassword + "_FILE=jaas.go"},
		varTokenURL + " or " + varToken + "_FILE":          oauth(),
		varToken + " is set, but":                          {varProtocol + "=SASL_SSL", varToken + "=hush"},
		varToken + " must give the access token alone":     oauth(varToken + "=Bearer hush"),
		"OAUTHBEARER does not use it":                      oauth(varToken+"=t", varPassword+"=hush"),
		"give a token or client credentials":               oauth(varToken+"=t", varClientSecret+"=hush"),
		varExtensions + " must be":                         oauth(varToken+"=t", varExtensions+"=auth=hush"),
		varClientSecret + " is required":                   oauth(varTokenURL+"=https://idp.invalid", varClientID+"=a"),
		"would travel in plaintext":                        oauth(varTokenURL+"=http://idp.invalid", varClientID+"=a", varClientSecret+"=hush"),
		"has a login in it":                                oauth(varTokenURL+"=https://a:hush@idp.invalid", varClientID+"=a", varClientSecret+"=hush"),
		"give a file of tokens":                            oauth(varTokenURL+"=file:///token", varClientID+"=a", varClientSecret+"=hush"),
		"was built without":                                {varProtocol + "=SASL_SSL", varMechanism + "=aws-msk-iam"},
		varMechanism + " is set, but":                      {varMechanism + "=AWS_MSK_IAM"},
		VarCompression + " must be one of":                 {VarCompression + "=brotli"},
		varPartitioner + " must be one of":                 {varPartitioner + "=random"},
		varTruststoreType + " must be PEM":                 {varProtocol + "=SSL", varTruststore + "=a.jks", varTruststoreType + "=JKS"},
		"name different files":                             {varProtocol + "=SSL", varTruststore + "=a.pem", varCA + "=b.pem"},
	} {
		err := setting.Parse(new(Settings), append([]string{varServers + "=a:1"}, environ...))
		require.ErrorContains(t, err, want)
		assert.Len(t, err, 1, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestProtectionUnderAnotherNameIsNotIgnored(t *testing.T) {
	parse := func(environ ...string) error {
		var nested struct{ Kafka Settings }
		return setting.Parse(&nested, append(environ, varServers+"=a:1"))
	}
	for _, variable := range []string{
		"KAFKA_SECURITY_PROTOCOL=SASL_SSL", "KAFKA_SECURITY_PROTOCOL=ssl\r", "KAFKA_SASL_PASSWORD=hush", "KAFKA_SASL_JAAS_CONFIG=hush",
		"KAFKA_SSL_CA_LOCATION=ca.pem", "WAYBILL_KAFKA_SECURITY_PROTOCOL=SSL", "BASIS_MESSAGE_STORE_SECURITY_PROTOCOL=SSL",
		"SPRING_KAFKA_PROPERTIES_SECURITY_PROTOCOL=SASL_PLAINTEXT", "CAMEL_COMPONENT_KAFKA_SECURITY_PROTOCOL=SSL",
		"KAFKA_SASL_PASSWORD_FILE=/hush",
	} {
		name, _, _ := strings.Cut(variable, "=")
		err := parse(variable, varProtocol+"= ")
		require.ErrorContains(t, err, varProtocol+" is not set")
		assert.Contains(t, err.Error(), "but "+name+" asks")
		assert.NotContains(t, err.Error(), "hush")
		assert.NoError(t, parse(variable, varProtocol+"=PLAINTEXT"), "it is for another client")
	}
	assert.NoError(t, parse(`KAFKA_SECURITY_PROTOCOL="plaintext"`, "KAFKA_SASL_USERNAME=unused"))
	assert.NoError(t, parse("KAFKA_SECURITY_PROTOCOL=", "KAFKA_SASL_MECHANISM=PLAIN", "KAFKA_SSL_PORT=tcp://10.0.0.1:9093"))
}

func TestParseJAAS(t *testing.T) {
	for options, want := range map[string]login{
		`required username="ann" password="a;b c=\"d\\";`:         {username: "ann", password: `a;b c="d\`},
		"REQUIRED\r\n password = 'p\\101\\t'\r\n username=ann ; ": {username: "ann", password: "pA\t"},
		`required username="id" password="mac" tokenauth="true"`:  {username: "id", password: "mac", delegationToken: true},
	} {
		got, err := parseJAAS(scramModule + " " + options)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func FuzzParseJAAS(f *testing.F) {
	f.Add(`a;b "c" \ username="d"`)
	f.Add(scramModule + ` required username=a password='\7';`)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseJAAS(text); err == nil {
			require.NotEmpty(t, got.password)
		}
		got, err := parseJAAS(scramModule + ` required username="ann" password="p` + quote.Replace(text) + `";`)
		require.NoError(t, err)
		require.Equal(t, login{username: "ann", password: "p" + text}, got)
	})
}
