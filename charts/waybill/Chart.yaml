apiVersion: v2
name: waybill
description: One Kafka integration, with its journal in Postgres
type: application
# make dist sets both to the release's version.
version: 0.0.0-devel
appVersion: devel
kubeVersion: ">=1.27.0-0"
keywords: [kafka, postgres, integration]
