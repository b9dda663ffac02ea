# Copy this file to blueprints/automation/edge-ids/notify.yaml in Home Assistant's folder.
blueprint:
  name: Notify once of each edge-ids alert
  description: >-
    Also tells of the alerts that were raised while Home Assistant or the broker was away.
    Make one automation, and one Text helper, for each sensor.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    sensor:
      name: Sensor
      description: Its name in edge-ids, as in the topic edge-ids/<sensor>/status.
      selector:
        text:
    bookmark:
      name: Bookmark
      description: A Text helper with no initial value, where the automation notes how far it has come.
      selector:
        entity:
          filter:
            domain: input_text
    severity:
      name: Severity
      description: Notify of this severity and worse. 1 is worst, and 3 is every alert.
      default: 3
      selector:
        number:
          min: 1
          max: 3
    notify:
      name: Notification
      description: What to do for each alert. It can use the variables title and message.
      default:
        - action: persistent_notification.create
          data:
            title: "{{ title }}"
            # It is shown as Markdown, and may hold a name from a packet.
            message: "{{ message | regex_replace('([][<>*_`!#~])', '\\\\\\\\\\\\1') }}"
      selector:
        action:

trigger_variables:
  sensor: !input sensor

triggers:
  - trigger: mqtt
    topic: "edge-ids/{{ sensor }}/recent"
    qos: 1
  - trigger: mqtt
    topic: "edge-ids/{{ sensor }}/alerts/test"
    id: test

mode: queued
max: 100

actions:
  - if:
      - condition: trigger
        id: test
    then:
      - variables:
          title: Test alert
          message: "edge-ids on {{ sensor }} can reach you."
      - sequence: !input notify
      - stop: A test alert is not among the recent ones.
  - variables:
      bookmark: !input bookmark
      severity: !input severity
      recent: "{{ trigger.payload_json }}"
      # How many alerts are new. On the first run, those of the last hour are.
      new: >-
        {% set series, colon, told = states(bookmark).partition(':') %}
        {% if not colon %}
          {{ recent.alerts | selectattr('timestamp', 'gt', (utcnow() - timedelta(hours=1)).isoformat()) | list | length }}
        {% else %}
          {{ recent['count'] - (told | int(0) if series == recent.series else 0) }}
        {% endif %}
  - condition: template
    value_template: "{{ new >= 0 }}"
  - if:
      - condition: template
        value_template: "{{ new > recent.alerts | length }}"
    then:
      - variables:
          title: "{{ new - recent.alerts | length }} earlier alerts on {{ sensor }}"
          message: They are too many to show. Run 'edge-ids incidents' there.
      - sequence: !input notify
  - repeat:
      for_each: "{{ recent.alerts[:new] | selectattr('severity', 'le', severity) | reverse | list }}"
      sequence:
        - variables:
            title: "{{ repeat.item.title }}"
            message: "{{ repeat.item.reason }}, at {{ repeat.item.timestamp | as_timestamp | timestamp_custom('%H:%M on %b %d') }}"
        - sequence: !input notify
  - action: input_text.set_value
    target:
      entity_id: !input bookmark
    data:
      value: "{{ recent.series }}:{{ recent['count'] }}"
