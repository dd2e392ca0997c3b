# Works with any Gateway API implementation. Terminates TLS with the Secret `tls`.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: endoeval
spec:
  gatewayClassName: example
  listeners:
    - name: https
      hostname: challenge.example.org
      port: 443
      protocol: HTTPS
      tls:
        mode: Terminate
        certificateRefs: [{name: tls}]
---
# One route, because a gateway may reject an HTTPRoute and a GRPCRoute that share a hostname. The
# Service marks its gRPC port as h2c. Public paths are listed, so /metrics stays inside the cluster.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: endoeval
spec:
  parentRefs: [{name: endoeval}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /endoeval.v1.Evaluation}
      # No timeout, because an upload or a wait for a result is a single long-lived request.
      timeouts: {request: 0s}
      backendRefs: [{name: front, port: 50051}]
    - matches:
        - path: {type: Exact, value: /}
        - path: {type: Exact, value: /style.css}
        - path: {type: Exact, value: /sort.js}
        - path: {type: PathPrefix, value: /b}
        - path: {type: PathPrefix, value: /e}
        - path: {type: PathPrefix, value: /download}
      backendRefs: [{name: front, port: 8080}]
    # A separate rule, because older Gateway API versions allow eight matches in each.
    - matches:
        - path: {type: PathPrefix, value: /c}
        - path: {type: Exact, value: /team}
        - path: {type: Exact, value: /sign-in}
        - path: {type: Exact, value: /sign-out}
      backendRefs: [{name: front, port: 8080}]
