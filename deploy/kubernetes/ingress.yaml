# Any controller will do that passes `Host` and `Upgrade` on, buffers neither way and limits no body.
# The annotations say so to ingress-nginx.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: anteroom
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
spec:
  tls:
    - hosts: [anteroom.example.com]
      secretName: anteroom-tls
    - hosts: ["*.example-previews.net"]
      secretName: anteroom-previews-tls
  rules:
    - host: anteroom.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: anteroom, port: {name: admin}}
    - host: "*.example-previews.net"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: anteroom, port: {name: previews}}
