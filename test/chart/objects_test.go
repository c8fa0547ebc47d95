//go:build chart

package chart

import "encoding/json"

// object has the members that the tests read, of any kind of Kubernetes object.
type object struct {
	Kind     string
	Metadata struct {
		Name, UID string
		Labels    map[string]string
	}
	Data map[string]string
	Spec struct {
		podSpec
		Template struct{ Spec podSpec }
		Replicas *int

		Selector                 json.RawMessage
		PublishNotReadyAddresses bool
		Groups                   json.RawMessage
	}
	Status struct{ Phase, Token string }
}

type podSpec struct {
	ServiceAccountName            string
	TerminationGracePeriodSeconds int
	Containers                    []container
	Volumes                       []volume
}

type container struct {
	Image        string
	Args         []string
	Env          []variable
	EnvFrom      []struct{ SecretRef struct{ Name string } }
	VolumeMounts []struct{ Name, MountPath string }

	LivenessProbe, ReadinessProbe *struct{ HTTPGet struct{ Path string } }
}

type variable struct {
	Name, Value string
	ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
}

type volume struct {
	Name   string
	Secret *struct {
		SecretName string
		Items      []struct{ Key, Path string }
	}
	// Projected is the service account, which the API server adds.
	Projected *struct{}
}

// values returns the variables as written. One from a Secret reads NAME/KEY.
func (c container) values() map[string]string {
	values := map[string]string{}
	for _, v := range c.Env {
		if values[v.Name] = v.Value; v.ValueFrom != nil {
			values[v.Name] = v.ValueFrom.SecretKeyRef.Name + "/" + v.ValueFrom.SecretKeyRef.Key
		}
	}
	return values
}
