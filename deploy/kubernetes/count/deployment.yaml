apiVersion: apps/v1
kind: Deployment
metadata:
  name: f1mon-count
spec:
  # Up to one for each partition of the input.
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: count}
  template:
    metadata:
      labels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: count}
    spec:
      # Service links would set F1MON_PORT and others, which look like settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: count}
      containers:
        - name: f1mon
          image: f1mon:0.3.0
          args: [count, --config, /etc/f1mon/f1mon.yaml]
          envFrom:
            - configMapRef: {name: f1mon-environment}
            - secretRef: {name: f1mon, optional: true}
          ports:
            - {name: http, containerPort: 9741}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/f1mon, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: join, mountPath: /var/lib/f1mon}
      volumes:
        - name: settings
          configMap: {name: f1mon-settings}
        - name: tmp
          emptyDir: {}
        # With `join`, a copy of the ids. A new pod rebuilds it from Kafka.
        - name: join
          emptyDir: {}
