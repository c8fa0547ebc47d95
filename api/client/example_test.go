package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
)

// This resends the orders that failed with a timeout, and waits for their outcomes.
func Example() {
	ctx := context.Background()
	c, err := client.New(os.Getenv("WAYBILL_URL"), os.Getenv("WAYBILL_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	request := api.BulkRequest{Action: api.BulkResend, Filter: api.Filter{Error: "timeout"}}
	job, err := c.StartJob(ctx, "orders", request, api.Requester{Reason: "the ERP is back"})
	for err == nil && !job.State.Ended() {
		time.Sleep(time.Second)
		job, err = c.Job(ctx, "orders", job.ID)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d completed, %d failed again, %d left\n", job.Completed, job.FailedAgain, job.Left)
}
