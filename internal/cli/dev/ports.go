package dev

import (
	"fmt"
	"math"

	"github.com/waybill-go/waybill/internal/localstack"
)

// ports are the same on each run, so that a printed command works after a restart.
type ports struct {
	integration, secondIntegration, targets, kafka, postgres, console, registry, thirdIntegration int
}

// choosePorts checks them all before anything starts.
func choosePorts(first int) (ports, error) {
	var p ports
	all := []*int{&p.integration, &p.secondIntegration, &p.targets, &p.kafka, &p.postgres, &p.console, &p.registry, &p.thirdIntegration}
	if highest := math.MaxUint16 - len(all) + 1; first < 0 || first > highest {
		return p, fmt.Errorf("--port must be from 0 to %d", highest)
	}
	for i, port := range all {
		var err error
		if first == 0 {
			*port, err = localstack.FreePort()
		} else {
			*port = first + i
			err = localstack.CheckPort(first + i)
		}
		if err != nil {
			return p, fmt.Errorf("%w (--port chooses the first of %d ports; --port 0 picks free ones)", err, len(all))
		}
	}
	return p, nil
}
