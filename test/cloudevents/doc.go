// Package cloudevents checks Waybill against records that the CloudEvents SDK's Kafka binding writes.
package cloudevents
