package testenv

import (
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Without makes an embedded broker leave requests out of those that it offers.
func Without(requests ...kmsg.Key) kfake.Opt {
	versions := kversion.Stable()
	for _, request := range requests {
		versions.SetMaxKeyVersion(request.Int16(), -1)
	}
	return kfake.MaxVersions(versions)
}
