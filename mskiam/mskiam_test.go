package mskiam_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/waybill-go/waybill/mskiam"
	"github.com/waybill-go/waybill/publish"
)

// brokerHost is only signed for. Nothing connects to it.
const brokerHost = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com"

// TestMain sends whatever the SDK would ask of another host to a proxy on loopback, which refuses it.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// fromSettings returns the mechanism that the settings choose, in an environment that has no AWS
// credentials and in which the SDK does not ask for instance metadata.
func fromSettings(t *testing.T) sasl.Mechanism {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "credentials"))
	options, err := publish.KafkaConfig{BootstrapServers: []string{"127.0.0.1:1"}, SecurityProtocol: "SASL_SSL", SASLMechanism: "aws_msk_iam"}.Options()
	require.NoError(t, err)
	client, err := kgo.NewClient(options...)
	require.NoError(t, err)
	defer client.Close()
	return client.OptValue(kgo.SASL).([]sasl.Mechanism)[0]
}

// requireSignedBy signs the same request with the AWS SDK, and compares every field.
func requireSignedBy(t *testing.T, mechanism sasl.Mechanism, want aws.Credentials) {
	t.Helper()
	require.Equal(t, "AWS_MSK_IAM", mechanism.Name())
	_, message, err := mechanism.Authenticate(t.Context(), brokerHost+":9098")
	require.NoError(t, err)
	var sent map[string]string
	require.NoError(t, json.Unmarshal(message, &sent))
	at, err := time.Parse("20060102T150405Z", sent["x-amz-date"])
	require.NoError(t, err)
	require.WithinDuration(t, time.Now(), at, time.Minute)

	const emptyBody = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	request, err := http.NewRequest(http.MethodGet, "https://"+brokerHost+"/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
	require.NoError(t, err)
	signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), want, request, emptyBody, "kafka-cluster", "eu-west-1", at)
	require.NoError(t, err)
	request.URL, err = request.URL.Parse(signed)
	require.NoError(t, err)
	expected := map[string]string{"version": "2020_10_22", "host": brokerHost, "user-agent": sent["user-agent"]}
	for name, values := range request.URL.Query() {
		expected[strings.ToLower(name)] = values[0]
	}
	require.Equal(t, expected, sent)
}

func TestTheProgramsOwnCredentials(t *testing.T) {
	own := aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: "hush/+", SessionToken: "a+b/c= d"}
	requireSignedBy(t, mskiam.New(credentials.StaticCredentialsProvider{Value: own}), own)
}

func TestAFileOfKeysIsReadAgain(t *testing.T) {
	mechanism := fromSettings(t)
	_, _, err := mechanism.Authenticate(t.Context(), brokerHost+":9098")
	require.ErrorContains(t, err, "AWS_MSK_IAM found no AWS credentials")
	require.ErrorContains(t, err, "AWS_EC2_METADATA_DISABLED")
	for _, key := range []string{"OLD", "NEW"} {
		text := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = hush-%[1]s\n", key)
		require.NoError(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(text), 0o600))
		requireSignedBy(t, mechanism, aws.Credentials{AccessKeyID: key, SecretAccessKey: "hush-" + key})
	}
}

func TestAServiceAccountsRoleIsRenewedUnderOneName(t *testing.T) {
	mechanism := fromSettings(t)
	var issued atomic.Int32
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "waybill", r.PostFormValue("RoleSessionName"))
		n := issued.Add(1)
		life := time.Hour
		if n == 1 {
			life = time.Minute
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>KEY%d</AccessKeyId><SecretAccessKey>hush</SecretAccessKey><SessionToken>session</SessionToken>
			<Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
			n, time.Now().Add(life).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("identity"), 0o600))
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL) // the credential chain ignores AWS_ENDPOINT_URL
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/orders")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	for _, key := range []string{"KEY1", "KEY2", "KEY2"} {
		requireSignedBy(t, mechanism, aws.Credentials{AccessKeyID: key, SecretAccessKey: "hush", SessionToken: "session"})
	}
}
