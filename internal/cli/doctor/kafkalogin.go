package doctor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
)

const protocolVariable = kafkaVariable + "SECURITY_PROTOCOL"

// brokerFix says what to do about a failure to reach the first broker.
func brokerFix(err error, kafka kafkaconn.Settings) string {
	if failure, ok := errors.AsType[*kafkaconn.CredentialError](err); ok {
		return credentialFix(failure)
	}
	if fix := connectionFix(err, "KAFKA_BOOTSTRAP_SERVERS", kafkaVariable+"SSL_CA_LOCATION"); fix != "" {
		return fix
	}
	switch {
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "Set " + kafkaVariable + "SASL_MECHANISM to one that the broker offers."
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return loginFix(kafka)
	case errors.Is(err, kerr.IllegalSaslState), is[tls.RecordHeaderError](err):
		return "This port does not speak " + protocolVariable + "'s protocol: change one of them."
	case kafkaconn.RefusedByTLS(err):
		return certificateFix(kafka)
	}
	// Some brokers refuse a login or a certificate by hanging up.
	fix := "Check that this is a Kafka port, and that " + protocolVariable + " is its protocol: it may need TLS or a login."
	if kafkaconn.Mechanism(kafka) != "" {
		fix = "Check that " + protocolVariable + " is this port's. " + loginFix(kafka)
	}
	if kafkaconn.UsesTLS(kafka) {
		fix += " " + certificateFix(kafka)
	}
	return fix
}

// credentialFix is for a login that failed before a broker could judge it.
func credentialFix(failure *kafkaconn.CredentialError) string {
	switch variable := failure.Variable; {
	case variable == kafkaconn.MSKIAM:
		return "Give the pod a role, through its service account or EKS Pod Identity, or set AWS_PROFILE or the AWS keys."
	case strings.Contains(variable, "_OAUTHBEARER_"):
		if fix := connectionFix(failure.Err, variable, kafkaVariable+"SASL_OAUTHBEARER_CA_LOCATION"); fix != "" {
			return fix
		}
		return "No token was issued. Compare " + variable + " with the client at the identity provider, which must allow the client credentials grant."
	}
	return "Renew the client certificate, or correct this machine's clock. A running replica reads the new one by itself."
}

// loginFix is for a login that the broker refused.
func loginFix(kafka kafkaconn.Settings) string {
	switch kafkaconn.Mechanism(kafka) {
	case kafkaconn.MSKIAM:
		return "Allow the role kafka-cluster:Connect on the cluster, and use the IAM port, 9098 or 9198. Behind another host name, set AWS_REGION."
	case kafkaconn.OAuthBearer:
		if kafka.OAuth.TokenEndpointURL == "" {
			return "Check that the token has not expired, and that its issuer and audience are those that the broker expects."
		}
		return "A token was issued, but its issuer, audience or scope must be what the broker expects: check " +
			kafkaVariable + "SASL_OAUTHBEARER_SCOPE, AUDIENCE and EXTENSIONS."
	}
	return "Check " + kafkaVariable + "SASL_USERNAME, SASL_PASSWORD and SASL_MECHANISM." + passwordHint(kafka.SASLPassword.Reveal())
}

func certificateFix(kafka kafkaconn.Settings) string {
	certificate := kafkaconn.ClientCertificate(kafka)
	if certificate == nil {
		return "If the broker wants a client certificate, set " + kafkaVariable + "SSL_CERTIFICATE_LOCATION and SSL_KEY_LOCATION, or SSL_KEYSTORE_LOCATION."
	}
	return fmt.Sprintf("The broker must trust %s, which issued the client certificate, and the file must hold any intermediate ones.", certificate.Issuer)
}

// certificate names the client certificate, since ACLs refer to its subject. The broker's check reports
// one that has expired.
func (r *report) certificate(certificate *x509.Certificate) {
	const check = "client certificate"
	if certificate == nil || time.Now().After(certificate.NotAfter) {
		return
	}
	detail := fmt.Sprintf("%s is valid from %s until %s", certificate.Subject,
		certificate.NotBefore.Format(time.RFC3339), certificate.NotAfter.Format(time.RFC3339))
	life := certificate.NotAfter.Sub(certificate.NotBefore)
	switch {
	case time.Now().Before(certificate.NotBefore):
		r.add(check, Problem, detail, "Wait until then, or correct this machine's clock.")
	case time.Until(certificate.NotAfter) < min(life/10, 14*24*time.Hour): // issuers renew well before that
		r.add(check, Warning, detail, "Renew it soon. A running replica reads the new one by itself.")
	default:
		r.ok(check, "%s", detail)
	}
}
