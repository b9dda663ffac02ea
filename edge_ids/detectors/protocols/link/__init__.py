"""Attacks on the local link. The rules share one ledger of which MAC holds which address."""

from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.link.denials import Denials
from edge_ids.detectors.protocols.link.ledger import Ledger
from edge_ids.detectors.protocols.link.poisoning import Poisoning
from edge_ids.detectors.protocols.link.rogue_routers import RogueRouters
from edge_ids.detectors.protocols.link.rogue_servers import RogueServers
from edge_ids.detectors.protocols.link.starvation import Starvation
from edge_ids.detectors.protocols.link.storms import Storms
from edge_ids.detectors.protocols.link.sweeps import Sweeps
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.icmp import Provoked
from edge_ids.facts.neighbours import AddressProbe, Claim, RouterAdvertisement
from edge_ids.facts.sightings import Sighting
from edge_ids.site.knowledge import Site


class LinkDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        ledger = self._ledger = Ledger()
        shared = ledger, self.reports
        sweeps, denials, starvation = Sweeps(*shared), Denials(*shared), Starvation(*shared)
        self._claim_rules = (Poisoning(*shared), sweeps, denials, Storms(*shared), starvation)
        self.rules = {
            Claim: (self._hear_claim,),
            AddressProbe: (ledger.enter_probe, denials.hear_probe, sweeps.hear_probe),
            Sighting: (ledger.enter_sighting, starvation.hear_sighting),
            LeaseRequest: (starvation.hear_request,),
            Lease: (RogueServers(*shared).hear_lease, ledger.enter_lease, starvation.hear_lease),
            RouterAdvertisement: (RogueRouters(*shared).hear_advertisement, ledger.enter_advertisement),
            Provoked: (sweeps.hear_objection,),
        }

    def counters(self) -> dict[str, int]:
        return {"forgotten_keys": self._ledger.evicted}

    def _hear_claim(self, claim: Claim) -> None:
        entry = self._ledger.enter_claim(claim)
        for rule in self._claim_rules:
            rule.hear_claim(entry)
