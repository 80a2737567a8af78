"""Runs moto's server with what its CloudFormation lacks for `cdk deploy`. The stand-ins only exist and have an ARN."""

from urllib.parse import urlparse

from moto.cloudformation import responses, utils
from moto.core.common_models import CloudFormationModel
from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.models.table import Table
from moto.server import main


def stand_in(resource_type, name_property):
    # moto finds a resource type among the direct subclasses, and its service in the name of its module.
    class StandIn(CloudFormationModel):
        __module__ = "moto.cloudformation.models"

        def __init__(self, name):
            self.physical_resource_id = f"arn:aws:lambda:us-east-1:123456789012:stand-in:{name}"

        cloudformation_type = staticmethod(lambda: resource_type)
        cloudformation_name_type = staticmethod(lambda: name_property)
        has_cfn_attr = classmethod(lambda cls, attribute: True)
        create_from_cloudformation_json = classmethod(lambda cls, name, *_, **__: cls(name))
        update_from_cloudformation_json = classmethod(lambda cls, original_resource, **_: original_resource)
        delete_from_cloudformation_json = classmethod(lambda cls, *_: None)

        def get_cfn_attribute(self, attribute):
            return self.physical_resource_id

    return StandIn


STAND_INS = [stand_in("AWS::CloudWatch::Alarm", "AlarmName"), stand_in("AWS::Lambda::Alias", "Name")]


def template_at(template_url, account_id, partition):
    """moto takes the bucket from the path only if the URL has `localhost` in it. It reads its own memory."""
    return utils.get_stack_from_s3_url(f"http://localhost{urlparse(template_url).path}", account_id, partition)


def update_table(original_resource, cloudformation_json, account_id, region_name, **_):
    """moto cannot update a table. This adds an index, of which CloudFormation takes one in an update."""
    properties = cloudformation_json["Properties"]
    present = {index.name for index in original_resource.global_indexes}
    added = [index for index in properties.get("GlobalSecondaryIndexes", []) if index["IndexName"] not in present]
    if len(added) > 1 or properties["KeySchema"] != original_resource.schema:
        raise ValueError("CloudFormation cannot update this table in place")
    original_resource.attr = properties["AttributeDefinitions"]
    updates = [{"Create": index} for index in added]
    dynamodb_backends[account_id][region_name].update_table_global_indexes(original_resource, updates)
    return original_resource


Table.update_from_cloudformation_json = staticmethod(update_table)
responses.get_stack_from_s3_url = template_at
main()
