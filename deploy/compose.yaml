# The service on the CPU, with Prometheus, Alertmanager and Grafana. Add compose.cuda.yaml for a GPU.
services:
  tcdetect:
    build:
      context: ..
      target: cpu
    image: tcdetect:cpu
    environment:
      TCDETECT_API_KEY: ${TCDETECT_API_KEY:?set a key of 16 or more characters}
      TCDETECT_FEEDS: /feeds
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - uploads:/tmp
      # Feeds have one writer, so do not scale this service.
      - feeds:/feeds
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    # Longer than the deadline, so that every accepted request can finish.
    stop_grace_period: 320s
    restart: unless-stopped
    logging:
      driver: local

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - "127.0.0.1:9090:9090"
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    ports:
      - "127.0.0.1:9093:9093"
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set a password for the user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tcdetect.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - "127.0.0.1:3000:3000"
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  uploads:
  feeds:
  prometheus:
  alertmanager:
  grafana:
