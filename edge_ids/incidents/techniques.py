"""The techniques of MITRE ATT&CK that alerts name."""

from typing import NamedTuple


class Technique(NamedTuple):
    tactic_id: str
    tactic_name: str
    technique_id: str
    technique_name: str


SERVICE_DISCOVERY = Technique("TA0007", "Discovery", "T1046", "Network_Service_Discovery")
ACTIVE_SCANNING = Technique("TA0043", "Reconnaissance", "T1595", "Active_Scanning")
NETWORK_DENIAL = Technique("TA0040", "Impact", "T1498", "Network_Denial_of_Service")
ENDPOINT_DENIAL = Technique("TA0040", "Impact", "T1499", "Endpoint_Denial_of_Service")
BRUTE_FORCE = Technique("TA0006", "Credential_Access", "T1110", "Brute_Force")
COMMAND_CHANNEL = Technique("TA0011", "Command_And_Control", "T1071", "Application_Layer_Protocol")
OTHER_PROTOCOL = Technique("TA0010", "Exfiltration", "T1048", "Exfiltration_Over_Alternative_Protocol")
IN_THE_MIDDLE = Technique("TA0006", "Credential_Access", "T1557", "Adversary-in-the-Middle")
ARP_POISONING = Technique("TA0006", "Credential_Access", "T1557.002", "ARP_Cache_Poisoning")
DHCP_SPOOFING = Technique("TA0006", "Credential_Access", "T1557.003", "DHCP_Spoofing")
