package certify

import (
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// completed delivers a message that succeeds, and so can be resent (PAY-5).
func (t *trial) completed() *message {
	m := t.message()
	t.deliver(m)
	return m
}

func dashboardHeaders(r *http.Request) {
	r.Header.Set("x-dashboard-user", "dashboard")
	r.Header.Set("x-dashboard-reason", "clicked")
}

var resendScenarios = []scenario{
	{name: "resend/dead-letter", rules: "CFG-7 TBL-4 KAF-5 JRN-11 DLQ-5 RSD-1 RSD-3 RSD-5 RSD-9 RSD-10 RSD-12 RSD-13", shared: standard, run: resendDeadLetter},
	{name: "resend/request-forms", rules: "RSD-3 RSD-4 PAY-5", shared: standard, run: func(t *trial) {
		bare, headed, chunked := t.message(), t.message(), t.message()
		t.deliver(bare, headed, chunked)
		t.resent(bare.id, "")
		t.equal("reason without a body", nil, t.audit(bare.id).Reason)
		t.equal("redo_steps without a body", []string{}, t.audit(bare.id).RedoSteps)
		t.resent(headed.id, "", dashboardHeaders)
		t.equal("requested_by from the header", "dashboard", t.audit(headed.id).RequestedBy)
		t.equal("reason from the header", "clicked", t.audit(headed.id).Reason)
		t.resent(chunked.id, `{"requestedBy": "operator", "redoSteps": ["a", " "], "colour": 7}`, dashboardHeaders,
			func(r *http.Request) { r.ContentLength = -1 })
		audit := t.audit(chunked.id)
		t.equal("requested_by from a chunked body", "operator", audit.RequestedBy)
		t.either("reason, which only the header gives", audit.Reason, "clicked", nil)
		t.equal("redo_steps", []string{"a"}, audit.RedoSteps)
	}},
	{name: "resend/bad-request", rules: "RSD-4 RSD-5", shared: standard, run: func(t *trial) {
		m := t.completed()
		for _, body := range []string{`{"reason": `, `{"redoSteps": 7}`} {
			a := t.resend(m.id, body)
			t.either("HTTP status for "+body, a.code, http.StatusBadRequest, http.StatusConflict)
			t.either("code for "+body, a.ErrorCode, "BAD_REQUEST", nil)
		}
		t.untouched(m.id)
	}},
	{name: "resend/unknown-message", rules: "RSD-5", shared: standard, run: func(t *trial) {
		id := unique()
		a := t.resend(id, "")
		t.equal("HTTP status", http.StatusNotFound, a.code)
		t.either("code", a.ErrorCode, "NOT_FOUND", nil)
		t.untouched(id)
	}},
	{name: "resend/payload-gone", rules: "RSD-6 PAY-5", shared: standard, run: func(t *trial) {
		cases := [][2]string{
			{"payload_deleted_at = now()", "Payload was deleted."},
			{"payload_expires_at = now() - interval '1 hour'", "Payload has expired."},
			{"replayable = false, replay_disabled_reason = 'legal hold'", "legal hold"},
			{"replayable = false", "Payload is not replayable."},
			{"payload_bytes = NULL", "Payload bytes are missing."},
		}
		var messages []*message
		for range cases {
			messages = append(messages, t.message())
		}
		t.deliver(messages...)
		for i, c := range cases {
			t.updateRows(messages[i].id, c[0])
			t.refused(messages[i].id, "", c[1])
		}
	}},
	{name: "resend/message-of-another-integration", rules: "RSD-6", shared: standard, run: func(t *trial) {
		id := unique()
		t.journalElsewhere(id)
		t.refused(id, "", "Message is not replayable by this integration.")
	}},
	{name: "resend/twice-at-once", rules: "RSD-9", shared: standard, run: func(t *trial) {
		m := t.completed()
		release := m.hold(handler)
		defer release()
		first := t.resent(m.id, "")
		second := t.resent(m.id, "")
		release()
		replays := t.replays(t.input, m.id)
		t.equal("attempts in the answers", []int{2, 2}, []int{first.Attempt, second.Attempt})
		t.either("replay records", len(replays), 1, 2)
		t.equal("audit rows, one for each record", len(replays), len(t.audits(m.id)))
		t.awaitCommit(replays...)
		t.equal("attempt rows", 2, len(t.attempts(m.id)))
	}},
	{name: "resend/audit-before-publish", rules: "RSD-10", shared: standard, run: func(t *trial) {
		m := t.completed()
		refusing := t.inject(fault{table: auditTable, match: rowPattern{MessageID: m.id}, atCommit: true})
		a := t.request(http.MethodPost, resendPath(m.id), "")
		t.check(refusing.hits() > 0, "commits of an audit row that were refused", "at least 1", show(refusing.hits()))
		t.check(a.code >= http.StatusBadRequest, "HTTP status", "a failure", show(a.code))
		t.untouched(m.id)
	}},
	{name: "resend/last-update-fails", rules: "RSD-10 RSD-11", shared: standard, run: func(t *trial) {
		m := t.completed()
		t.inject(fault{table: auditTable, match: rowPattern{MessageID: m.id, Status: "PUBLISHED"}})
		a := t.request(http.MethodPost, resendPath(m.id), "")
		t.either("HTTP status", a.code, http.StatusAccepted, http.StatusOK, http.StatusConflict, http.StatusInternalServerError)
		t.either("audit: status", t.audit(m.id).Status, "REQUESTED", "FAILED")
		t.replay(m.id, 2)
	}},
	{name: "resend/topic-pattern", rules: "CFG-7 RSD-5 RSD-10", run: func(t *trial) {
		// Camel resends only to a topic that it consumes, so the input moves too.
		t.moveInput()
		t.start(storeSetting + "REPLAY_INPUT_TOPIC_PATTERN=elsewhere.%s")
		m, unsent := t.completed(), t.completed()
		t.redeliver(m.id, "")
		t.equal("audit: target_topic", t.input, t.audit(m.id).TargetTopic)

		t.limitTopic(t.input, refuseAll)
		a := t.resend(unsent.id, "")
		t.either("HTTP status when the topic refuses", a.code, http.StatusInternalServerError, http.StatusConflict)
		t.either("code", a.ErrorCode, "PUBLISH_FAILED", nil)
		audit := t.audit(unsent.id)
		t.equal("audit: status", "FAILED", audit.Status)
		t.equal("audit: published_at", nil, audit.PublishedAt)
		t.check(audit.Error != nil, "audit: error", "some text", show(audit.Error))
	}},
}

// moveInput gives the instance an input topic that does not follow the convention.
func (t *trial) moveInput() {
	t.input = "elsewhere." + t.app
	t.must(t.createTopic(t.ctx, t.input, inputPartitions), "create a topic")
}

func resendDeadLetter(t *trial) {
	m := t.failing().withEnvelope().with("x-bip-correlation-id", "order-20")
	t.deliver(m)
	m.stopFailing()
	a := t.resent(m.id, `{"requestedBy": "operator", "reason": "target mended"}`)
	t.either("status", a.Status, "PUBLISHED", "SUCCEEDED")
	t.either("Location", a.location, resendPath(m.id), "")
	t.either("targetTopic", a.TargetTopic, t.input, "")
	t.either("topic", a.Topic, t.input, "")
	t.equal("messageId", m.id, a.MessageID)
	t.equal("integration", t.app, a.Integration)
	t.equal("attempt", 2, a.Attempt)

	audit := t.audit(m.id)
	t.equal("audit: replay_id", a.ReplayID, audit.ReplayID)
	t.equal("audit: status", "PUBLISHED", audit.Status)
	t.equal("audit: integration", t.app, audit.Integration)
	t.equal("audit: replay_attempt", 2, audit.ReplayAttempt)
	t.equal("audit: target_topic", t.input, audit.TargetTopic)
	t.equal("audit: requested_by", "operator", audit.RequestedBy)
	t.equal("audit: reason", "target mended", audit.Reason)
	t.near("audit: published_at", time.Now(), audit.PublishedAt)

	replay := t.replay(m.id, 2)
	h := headersOf(replay)
	t.equal("replay: value", m.Value, replay.Value)
	for _, header := range m.Headers {
		t.equal("replay: "+header.Key, header.Value, h.get(header.Key))
	}
	t.either("replay: content-type", h.get("content-type"), "application/json", nil)
	t.either("replay: x-bip-redo-steps", h.get("x-bip-redo-steps"), "[]", nil)
	// Waybill keeps key and partition. The others send the correlation id as the key,
	// and murmur2 puts this one in partition 1 of 3, where CRC32 would choose 2.
	t.oneOf("replay: key and partition", keyAndPartition(replay), "order-20 in 1", keyAndPartition(&m.Record))

	t.awaitCommit(replay)
	t.equal("last_attempt", 2, t.log(m.id).Attempt)
	t.checkStatus(m.id, "COMPLETED")
	t.equal("status of attempt 1", "DLQ", t.attempt(m.id, 1).Status)
	t.equal("DLQ records", 1, len(t.records(t.dlq, m.id)))
}

func keyAndPartition(r *kgo.Record) string { return string(r.Key) + " in " + show(r.Partition) }
