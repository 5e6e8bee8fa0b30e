apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: f1mon
spec:
  # A second replica is a hot standby. It does not share the load.
  replicas: 1
  serviceName: f1mon
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: run}
  template:
    metadata:
      labels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: run}
    spec:
      # Service links would set F1MON_PORT and others, which look like settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Otherwise every mount opens the state's files to the group again.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: f1mon, app.kubernetes.io/component: run}
      containers:
        - name: f1mon
          image: f1mon:0.3.0
          args: [run, --config, /etc/f1mon/f1mon.yaml]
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
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/f1mon, readOnly: true}
            - {name: state, mountPath: /var/lib/f1mon}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: f1mon-settings}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        # The storage class must give a block device, and not NFS. See docs/deployment.md.
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
