apiVersion: v1
kind: Namespace
metadata:
  name: endoeval
  labels:
    pod-security.kubernetes.io/enforce: restricted
