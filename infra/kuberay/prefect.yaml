apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: prefect
          image: icds-cpu
          command: [prefect, server, start, --host, 0.0.0.0]
          env:
            - {name: PREFECT_SERVER_UI_API_URL, value: /api}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: icds-secrets, key: PREFECT_API_AUTH_STRING}}
            - name: PREFECT_SERVER_DATABASE_CONNECTION_URL
              valueFrom: {secretKeyRef: {name: prefect-database, key: url}}
          ports: [{containerPort: 4200}]
          readinessProbe: {httpGet: {path: /api/health, port: 4200}}
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
