{{- $on := include "bursar.features" . | fromYaml }}
{{- if and (gt (int .Values.replicas) 1) (not $on.election) }}
{{- fail "more than one replica needs leader election: set replicas to 1, or remove settings.enable-leader-election" }}
{{- end }}
{{- /* One Lease for the release, so that old and new pods never both lead while a change of settings rolls out. */}}
{{- $settings := dict "data-dir" "/var/lib/bursar/log" "leader-election-id" (include "bursar.name" .) }}
{{- $ports := dict "metrics" 8080 "live" 8082 }}
{{- if $on.issuers }}
{{- $_ := set $ports "issuer" 8443 }}
{{- end }}
{{- range $purpose, $port := $ports }}
{{- $_ := set $settings (print $purpose "-addr") (print ":" $port) }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $settings $name $value }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bursar.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- with .Values.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "bursar.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "bursar.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "bursar.account" . }}
      enableServiceLinks: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "bursar.selector" . | nindent 14 }}
      containers:
        - name: bursar
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- range $name, $value := $settings }}
            {{- range $item := ternary $value (list $value) (kindIs "slice" $value) }}
            - {{ printf "--%s=%s" $name (ternary (toString $item) (toJson $item) (kindIs "string" $item)) | quote }}
            {{- end }}
            {{- end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            {{- range $purpose, $_ := $ports }}
            {{- $port := get $settings (print $purpose "-addr") | toString | splitList ":" | last | int }}
            {{- if not $port }}
            {{- fail (printf "settings.%s-addr needs a port other than 0" $purpose) }}
            {{- end }}
            - {name: {{ $purpose }}, containerPort: {{ $port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: live}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: live}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if and $on.issuers (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          # The Service goes on sending requests for a moment after the pod begins to end.
          lifecycle:
            preStop:
              sleep: {seconds: 3}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: log, mountPath: /var/lib/bursar}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- $source := .Values.logVolume.source | default (dict "emptyDir" (dict "sizeLimit" .Values.logVolume.sizeLimit)) }}
        {{- range prepend .Values.extraVolumes (merge (dict "name" "log") $source) }}
        - {{ toJson . }}
        {{- end }}

{{- if and .Values.disruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "bursar.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "bursar.selector" . | nindent 6 }}
{{- end }}
