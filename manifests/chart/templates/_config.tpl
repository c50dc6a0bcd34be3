{{/* The user's configuration, less what would part it from the Service, the probes and the roles. */}}
{{- define "mkhub.config" -}}
{{- $config := omit (deepCopy .Values.config) "namespace" "health" "webhook" "internalCertManagement" -}}
{{- $_ := unset (get $config "leaderElection" | default dict) "resourceNamespace" -}}
{{- $_ = set $config "apiVersion" "config.kueue.x-k8s.io/v1beta2" -}}
{{- $_ = set $config "kind" "Configuration" -}}
{{- $_ = set $config "internalCertManagement" (dict "webhookServiceName" "mkhub-webhook" "webhookSecretName" "mkhub-webhook-cert") -}}
{{- if eq .Values.role "worker" -}}
{{- $_ = set $config "featureGates" (set (get $config "featureGates" | default dict) "MultiKueue" false) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
