// Package mskiam logs in to Amazon MSK with IAM. It is a package of its own so that only the programs
// which want it link the AWS SDK. After
//
//	import _ "github.com/waybill-go/waybill/mskiam"
//
// an integration or a publisher accepts BASIS_MESSAGE_STORE_KAFKA_SASL_MECHANISM=AWS_MSK_IAM, and takes
// its credentials from the SDK's default chain. The waybill command has it built in.
//
// The region is the one in the broker's host name, or else AWS_REGION.
package mskiam

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/twmb/franz-go/pkg/sasl"
	mskauth "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
)

const (
	credentialsTimeout = 10 * time.Second
	// renewBefore keeps a connection from logging in with credentials that are about to expire.
	renewBefore = 5 * time.Minute
	// sessionName replaces the SDK's default, which changes with each renewal. It is part of the
	// principal, and a broker drops a connection that logs in again as another.
	sessionName = "waybill"
)

func init() {
	kafkaconn.NewMSKIAM = func() sasl.Mechanism { return New(new(defaultChain)) }
}

// New returns a mechanism for the SASL field of a KafkaConfig, for a program that has credentials of its
// own. It asks for them at each login, so wrap a slow provider in [aws.NewCredentialsCache].
func New(credentials aws.CredentialsProvider) sasl.Mechanism {
	return mskauth.ManagedStreamingIAM(func(ctx context.Context) (mskauth.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
		defer cancel()
		found, err := credentials.Retrieve(ctx)
		if err != nil {
			return mskauth.Auth{}, &kafkaconn.CredentialError{Variable: kafkaconn.MSKIAM, Err: fmt.Errorf("found no AWS credentials: %w", err)}
		}
		return mskauth.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken}, nil
	})
}

// defaultChain is the SDK's, loaded when it is first needed.
type defaultChain struct {
	mu sync.Mutex
	// renewing is kept only if its credentials expire. The SDK would never read a file of lasting keys again.
	renewing aws.CredentialsProvider
}

func (c *defaultChain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	provider, err := c.provider(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	credentials, err := provider.Retrieve(ctx)
	if credentials.CanExpire {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.renewing = provider
	}
	return credentials, err
}

func (c *defaultChain) provider(ctx context.Context) (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewing != nil {
		return c.renewing, nil
	}
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore }),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}))
	return loaded.Credentials, err
}
