"""Grafana: its provisioning, the dashboards as JSON, and their source."""
