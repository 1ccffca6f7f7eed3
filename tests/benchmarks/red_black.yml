# The same red/black in Ansible.
- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - amazon.aws.ec2_launch_template:
        name: "{{ cluster }}-v001"
        image_id: "{{ image }}"
        instance_type: t3.micro
    - amazon.aws.autoscaling_group:
        name: "{{ cluster }}-v001"
        launch_template: {launch_template_name: "{{ cluster }}-v001"}
        min_size: 3
        max_size: 3
        desired_capacity: 3
        vpc_zone_identifier: "{{ subnets.split(',') }}"
        target_group_arns: ["{{ target_group }}"]
        health_check_type: ELB
        wait_for_instances: true
    - amazon.aws.autoscaling_group:
        name: "{{ cluster }}-v000"
        target_group_arns: []
        suspend_processes: [Launch, Terminate, AddToLoadBalancer]
        wait_for_instances: false
