import { HttpModule } from '@nestjs/axios';
import { Module } from '@nestjs/common';
import { CatalogueService } from './catalogue.service.js';
import { ProductsController } from './products.controller.js';
import { RecommendationsService } from './recommendations.service.js';
import { SupplierService } from './supplier.service.js';

@Module({
  // The dependencies are on loopback, where a proxy named in the environment could not reach them.
  imports: [HttpModule.register({ proxy: false })],
  controllers: [ProductsController],
  providers: [CatalogueService, RecommendationsService, SupplierService],
  exports: [CatalogueService],
})
export class CatalogueModule {}
