# An application with mqgate beside it. A StatefulSet gives each pod its own volume back after a move.
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  clusterIP: None
  selector:
    app: orders
  ports:
    - name: mqgate-http
      port: 9157
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders
spec:
  serviceName: orders
  replicas: 1
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      automountServiceAccountToken: false
      # Shared by the application, which stops first, and the gateway.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # restartPolicy makes it a sidecar: it starts before the application, and stops after it.
        - name: mqgate
          image: mqgate:0.1.0
          restartPolicy: Always
          env:
            # The kubelet probes the pod's address, not loopback. All else on this port needs a login.
            - name: MQGATE_LISTEN_HTTP
              value: 0.0.0.0:9157
            - name: MQGATE_LOG_FORMAT
              value: json
          ports:
            - name: mqgate-http
              containerPort: 9157
          # Waits up to ten minutes for the MQ port. /ready would keep the application from starting
          # while the disk is full, just when it has to consume.
          startupProbe:
            exec:
              command: [bash, -c, ": </dev/tcp/127.0.0.1/1414"]
            periodSeconds: 1
            failureThreshold: 600
          livenessProbe:
            httpGet:
              path: /live
              port: mqgate-http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /ready
              port: mqgate-http
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: mqgate-config
              mountPath: /etc/mqgate
              readOnly: true
            - name: mqgate-data
              mountPath: /var/lib/mqgate
      containers:
        # Replace this with the application.
        - name: orders
          image: orders:1.0.0
          env:
            - name: MQSERVER
              value: APP.SVRCONN/TCP/127.0.0.1(1414)
            - name: MQ_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: mqgate
                  key: app
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        - name: mqgate-config
          projected:
            defaultMode: 0440
            sources:
              - configMap:
                  name: mqgate
              - secret:
                  name: mqgate
                  items:
                    - key: app
                      path: secrets/app
                    - key: admin
                      path: secrets/admin
                    - key: monitor
                      path: secrets/monitor
                    - key: rabbit
                      path: secrets/rabbit
  volumeClaimTemplates:
    - metadata:
        name: mqgate-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
