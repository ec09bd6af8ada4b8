{{- if and .Values.issuerService.enabled (include "bursar.features" . | fromYaml).issuers }}
apiVersion: v1
kind: Service
metadata:
  {{- include "bursar.metadata" (list . "-issuer") | nindent 2 }}
  annotations: {{ toJson .Values.issuerService.annotations }}
spec:
  type: {{ .Values.issuerService.type }}
  selector:
    {{- include "bursar.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.issuerService.port }}, targetPort: issuer}
{{- end }}
