# First push the image of deploy/Dockerfile to your registry, name it below, and make the token:
#   kubectl create namespace wallprof
#   kubectl label namespace wallprof pod-security.kubernetes.io/enforce=privileged
#   openssl rand -hex 32 | kubectl -n wallprof create secret generic wallprof --from-file=token=/dev/stdin
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: wallprof
  namespace: wallprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: wallprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: wallprof
    spec:
      hostPID: true # it sees only the processes of its own PID namespace
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 20
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: wallprof:0.1.0
          args:
            - agent
            - --listen=0.0.0.0:9747
            - --token-file=/etc/wallprof/token
            - --dir=/var/lib/wallprof
            - --node=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 9747
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 15
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            # No CPU limit: a throttled agent loses events just when the node is busiest.
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsUser: 0 # Kubernetes gives other users no capabilities
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: Unconfined # the default one of CRI-O and Podman may refuse bpf without SYS_ADMIN
            appArmorProfile:
              type: Unconfined # the default one forbids reading the host's processes
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - CHECKPOINT_RESTORE
                - DAC_READ_SEARCH
                - SYSLOG
                # A pod cannot set the resource limits that stand in for these two.
                - IPC_LOCK
                - SYS_NICE
          volumeMounts:
            - { name: captures, mountPath: /var/lib/wallprof }
            - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
            - { name: token, mountPath: /etc/wallprof, readOnly: true }
      volumes:
        - name: captures
          hostPath: { path: /var/lib/wallprof, type: DirectoryOrCreate }
        - name: pod-logs # only listed, for the names of pods
          hostPath: { path: /var/log/pods, type: Directory }
        - name: token
          secret: { secretName: wallprof, defaultMode: 0400 }
