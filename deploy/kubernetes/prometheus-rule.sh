#!/bin/sh
# Prints the alert rules as the Prometheus Operator's resource. Kustomize cannot embed a plain rule file.
set -eu

cat <<HEAD
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tcdetect
spec:
HEAD
sed 's/^./  &/' "$(dirname "$0")/../prometheus/alerts.yml"
