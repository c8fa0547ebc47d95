package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
)

// deniedPatience is how long a store may refuse us before startup stops (CHK-3).
// A store that is down, or does not exist yet, is waited for without limit.
const deniedPatience = 27 * time.Second

func (c *Config) needs() journal.Needs {
	return journal.Needs{Ledger: c.StepStore != noopStore}
}

// checkStore returns nil once the store fits the settings, or ctx has ended.
func (a *Adapter) checkStore(ctx context.Context, running *instance) error {
	var findings journal.Findings
	var fatal error
	var deniedSince time.Time
	lines := rate.Sometimes{Interval: 10 * time.Second}
	_ = backoff.Until(ctx, func() (err error) { // it fails only when ctx ends
		findings, err = running.db.Check(ctx, a.config.needs())
		if err == nil || ctx.Err() != nil {
			return err
		}
		class, code := journal.Classify(err)
		if class != journal.ClassPrivilege {
			deniedSince = time.Time{}
		} else if deniedSince.IsZero() {
			deniedSince = time.Now()
		}
		reason := errors.New("postgres: " + contract.ErrorText(err.Error()))
		if _, mismatch := errors.AsType[*journal.MismatchError](err); mismatch ||
			!deniedSince.IsZero() && time.Since(deniedSince) > deniedPatience {
			fatal = reason
			return nil
		}
		running.storeFailure.Store(new(err))
		lines.Do(func() {
			a.logger.Error("waiting for the message store", "error", reason.Error(), "storeError", class, "sqlState", code)
		})
		return err
	})
	if fatal != nil || ctx.Err() != nil {
		return fatal
	}
	if findings.Unversioned {
		a.logger.Warn(fmt.Sprintf("bip_contract is missing or empty, so the store is taken to be at contract major %d", contract.Major))
	}
	if !running.db.Features().ContractOnly() {
		return nil
	}
	a.logger.Info("the store has only the contract's tables: waits stay in memory, a resend loses its key and headers, " +
		"and an id that another integration has journalled is dead-lettered; `waybill migrate` adds Waybill's own")
	return a.config.withoutOwnTables()
}

// withoutOwnTables names the settings that the contract's tables cannot serve.
func (c *Config) withoutOwnTables() error {
	var problems setting.Problems
	if c.OnFailure == holdKey {
		problems.Addf("WAYBILL_ON_FAILURE", "is %s, and %v", holdKey, model.ErrNeedsOwnTables)
	}
	if c.Duplicates == skipDuplicates {
		problems.Addf("WAYBILL_DUPLICATES", "is %s, and %v", skipDuplicates, model.ErrNeedsOwnTables)
	}
	if c.KeepErrorBodies {
		problems.Addf("WAYBILL_KEEP_ERROR_BODIES", "is true, and %v", model.ErrNeedsOwnTables)
	}
	return problems.Err()
}
