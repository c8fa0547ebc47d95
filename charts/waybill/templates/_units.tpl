{{/* A value as text. Helm reads numbers as floats and prints 1048576 as 1.048576e+06; JSON does not. */}}
{{- define "waybill.text" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else if kindIs "slice" . }}{{ join "," . }}
{{- else }}{{ toJson . }}
{{- end -}}
{{- end -}}

{{/* Text for a variable or an argument, quoted, in which Kubernetes expands no $(NAME). */}}
{{- define "waybill.literal" -}}
{{- include "waybill.text" . | replace "$" "$$" | toJson -}}
{{- end -}}

{{/* A memory quantity, such as 512Mi or 1.5G, in bytes. */}}
{{- define "waybill.bytes" -}}
{{- $quantity := include "waybill.text" . -}}
{{- $unit := regexFind "[A-Za-z]*$" $quantity -}}
{{- $factors := dict "" 1 "k" 1000 "M" 1000000 "G" 1000000000 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- mulf (trimSuffix $unit $quantity) (get $factors $unit) | int64 -}}
{{- end -}}

{{/* A Go duration in seconds, rounded up. */}}
{{- define "waybill.seconds" -}}
{{- toDate "2006-01-02Z07" "1970-01-01Z" | mustDateModify . | mustDateModify "999ms" | unixEpoch -}}
{{- end -}}

{{/* Go's soft limit leaves a fifth of the container's for what the runtime does not count or free in time. */}}
{{- define "waybill.goMemoryLimit" -}}
{{- div (mul (include "waybill.bytes" .limits.memory) 4) 5 -}}
{{- end -}}

{{/* After the drain, a stop takes up to 15 s to commit, release its partitions and leave the group. */}}
{{- define "waybill.gracePeriod" -}}
{{- $drain := include "waybill.seconds" .Values.handling.drainTimeout -}}
{{- $grace := .Values.terminationGracePeriodSeconds | default (add $drain 25) | int64 -}}
{{- if le $grace (add $drain 15) -}}
{{- fail (printf "terminationGracePeriodSeconds must be above %d: handling.drainTimeout and 15 s to commit and leave" (add $drain 15)) -}}
{{- end -}}
{{- $grace -}}
{{- end -}}

{{/* Is not empty if a URL has a password or a key in it. */}}
{{- define "waybill.hasCredential" -}}
{{- if regexMatch "(?i)//[^/?]*:[^/?]*@|[?&;][^=&]*(password|pwd|secret|token|api[-_]?key)=|[?&](sig|code|key)=" (toString .) }}true{{ end -}}
{{- end -}}
