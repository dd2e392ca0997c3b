# A worker has no port to probe. It restarts its scoring process after a crash or a stall, and the
# job of an unresponsive worker is requeued when its lease expires.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: endoeval
          image: endoeval
          args: [worker, --backend=cuda]
          resources:
            requests: {cpu: "8", memory: 4Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
